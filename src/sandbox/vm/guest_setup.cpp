#include "guest_setup.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "pvisor/event/signals.hpp"
#include "pvisor/os/places.hpp"
#include "pvisor/sandbox/vm_init/protocol.hpp"

namespace pvisor::sandbox {
namespace {

winsize terminal_size() {
  winsize size{};
  ioctl(STDIN_FILENO, TIOCGWINSZ, &size);
  return size;
}

std::uint32_t ignored_signals() {
  std::uint32_t bits = 0;
  for (int signal = 1; signal < 32; ++signal) bits |= is_ignored(signal) ? 1U << signal : 0;
  return bits;
}

bool errors_go_to_output() {
  struct stat output {};
  struct stat errors {};
  return fstat(STDOUT_FILENO, &output) == 0 && fstat(STDERR_FILENO, &errors) == 0 &&
         output.st_dev == errors.st_dev && output.st_ino == errors.st_ino;
}

/// In our user namespace, and so in the guest, all but the first are the one overflow group. The host
/// decides.
std::vector<gid_t> own_groups() {
  std::vector<gid_t> groups(static_cast<std::size_t>(std::max(getgroups(0, nullptr), 0)));
  check(getgroups(static_cast<int>(groups.size()), groups.data()), "list the user's groups");
  return groups;
}

}  // namespace

void send_guest_setup(Channel& guest, const control::SandboxSpec& spec) {
  const control::VmSpec& vm = spec.vm.value();
  for (const std::string& argument : spec.command) guest.send(GuestKind::argument, argument);
  for (const std::string& variable : spec.environment) guest.send(GuestKind::variable, variable);
  for (const auto& [path, content] : vm.files) guest.send(GuestKind::file, path.native() + '\0' + content);
  for (const Path& path : vm.shared) guest.send(GuestKind::share, path.native());
  for (const Path& path : spec.allowed_sockets) guest.send(GuestKind::socket, path.native());
  for (const std::string& path : vm.unreadable) guest.send(GuestKind::unreadable, path);
  for (const gid_t group : own_groups()) guest.send(GuestKind::group, body_of(group));
  send_host_ports(guest, spec.host_ports);
  guest.send(GuestKind::modules, vm.modules.native());
  guest.send(GuestKind::workspace, spec.workspace.native());
  guest.send(GuestKind::hostname, places::hostname());
  GuestStart start = describe_caller(vm.has_terminal);
  clock_gettime(CLOCK_REALTIME, &start.time);
  start.user = vm.as_root ? 0 : geteuid();
  start.group = vm.as_root ? 0 : getegid();
  start.mtu = vm.mtu;
  start.root_is_writable = vm.rootfs || vm.as_root;
  start.as_root = vm.as_root;
  start.listener_poll_ms = spec.listener_poll_ms;
  start.most_inodes = vm.most_inodes;
  guest.send(GuestKind::start, body_of(start));
}

GuestStart describe_caller(bool has_terminal) {
  const winsize size = terminal_size();
  return {.umask = umask(0),
          .rows = size.ws_row,
          .columns = size.ws_col,
          .has_terminal = has_terminal,
          .errors_to_output = errors_go_to_output(),
          .input_is_unreadable = (fcntl(STDIN_FILENO, F_GETFL) & O_ACCMODE) == O_WRONLY,
          .ignored_signals = ignored_signals()};
}

void send_host_ports(Channel& guest, const control::HostPorts& ports) {
  for (const std::uint16_t port : ports.tcp) {
    if (port != 0) guest.send(GuestKind::host_port, body_of(port));
  }
  for (const std::uint16_t port : ports.udp) guest.send(GuestKind::host_udp_port, body_of(port));
}

void send_terminal_size(Channel& guest) { guest.send(GuestKind::resize, body_of(terminal_size())); }

}  // namespace pvisor::sandbox
