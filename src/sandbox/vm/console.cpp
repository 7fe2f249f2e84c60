#include <sys/wait.h>
#include <unistd.h>

#include <set>

#include "guest_setup.hpp"
#include "pvisor/base/error.hpp"
#include "pvisor/os/process.hpp"
#include "pvisor/os/sockets.hpp"
#include "pvisor/sandbox/network/multiplexer.hpp"
#include "pvisor/sandbox/vm_init/protocol.hpp"
#include "qemu.hpp"
#include "remote_command.hpp"

namespace pvisor::sandbox {
namespace {

/// Init takes us for the workload: it judges and records our connects, and publishes what we listen on.
class VmConsole final : public RemoteCommand {
 public:
  VmConsole(const control::SandboxSpec& spec, VmDescriptors& descriptors, ConsoleLinks links)
      : RemoteCommand(std::move(links.messages), spec.vm->has_terminal, descriptors.error_pipe.get()),
        spec_(spec),
        init_(reactor_, std::move(descriptors.init)),
        connections_(reactor_, std::move(links.connections), Multiplexer::Side::host,
                     [&sockets = spec.allowed_sockets](std::uint32_t target) {
                       return target < sockets.size() ? connect_to_path(sockets[target]) : Fd();
                     }),
        log_(reactor_, std::move(links.log)) {
    for (const std::uint16_t port : spec.vm->published_ports) listen_for(port);
    init_.listen([this](Message message) { obey_init(std::move(message)); }, [] {});
    set_nonblocking(log_.fd());
    log_.whenever_readable([this] { read_log(); });
    const int minutes = spec.vm->has_kvm ? 3 : 15;  // The host may itself be emulated.
    boot_deadline_.start(std::chrono::minutes(minutes), [this, minutes] {
      give_up(fmt::format("the VM did not start in {} minutes", minutes));
    });
  }

 private:
  void obey_init(Message message) {
    if (message.as<control::SandboxKind>() == control::SandboxKind::set_host_ports)
      return send_host_ports(guest_, control::unpack<control::HostPorts>(message.body));
    if (message.descriptors.empty()) return;
    set_nonblocking(message.descriptors[0].get());
    connections_.carry(message.take_descriptor(), exec_target);
  }

  void listen_for(std::uint16_t port) {
    constexpr std::size_t most_ports = 300;
    if (ports_.size() >= most_ports || !ports_.insert(port).second) return;
    if (Fd listener = listen_on({loopback_v4, port})) connections_.add(std::move(listener), port);
  }

  void on_message(const Message& message) override {
    const auto kind = message.as<GuestKind>();
    if (kind == GuestKind::booted && !std::exchange(has_booted_, true)) send_guest_setup(guest_, spec_);
    if (kind == GuestKind::started) boot_deadline_.cancel();
    if (kind == GuestKind::failed) give_up("the VM could not be set up: " + message.body.substr(0, 500));
    if (kind == GuestKind::listening) listen_for(value_in<std::uint16_t>(message.body));
    RemoteCommand::on_message(message);
  }

  void on_exit() override {
    connections_.finish([this](std::size_t undelivered) {
      if (undelivered > 0)
        report(fmt::format(
            "{} connections to a published port or a socket were reset before they had all that was sent",
            undelivered));
      finish_when_written();
    });
  }

  void on_lost() override {
    while (read_log()) continue;
    give_up("the VM stopped");
  }

  bool read_log() {
    std::array<char, 4096> chunk;
    const ssize_t size = read(log_.fd(), chunk.data(), chunk.size());
    if (size == 0) log_ = {};
    if (size > 0 && log_start_.size() < chunk.size())
      log_start_.append(chunk.data(), static_cast<std::size_t>(size));
    return size > 0;
  }

  void give_up(const std::string& why) {
    auto lines = split(log_start_, "\r\n");
    // Debian 12's virtiofsd tells of its progress, and the option that stops that is an error to later ones.
    std::erase_if(
        lines, [](std::string_view line) { return line.starts_with("virtio_") || line.starts_with("fv_"); });
    report(fmt::format("{}{}{}; check --kernel and --memory, or see `pvisor doctor`", why,
                       lines.empty() ? "" : ": ", join(lines, " | ").substr(0, 400)));
    finish(W_EXITCODE(exit_code::pvisor_failed, 0));
  }

  const control::SandboxSpec& spec_;
  Channel init_;
  Multiplexer connections_;
  std::set<std::uint16_t> ports_;
  Watch log_;
  std::string log_start_;
  bool has_booted_ = false;
  Timer boot_deadline_{reactor_};
};

}  // namespace

int run_console(const control::SandboxSpec& spec, VmDescriptors& descriptors) {
  ConsoleLinks ours;
  ConsoleLinks theirs;
  std::tie(ours.messages, theirs.messages) = make_socket_pair();
  std::tie(ours.connections, theirs.connections) = make_socket_pair();
  std::tie(ours.log, theirs.log) = make_pipe();
  start_qemu(*spec.vm, descriptors, std::move(theirs));
  return VmConsole(spec, descriptors, std::move(ours)).run();
}

}  // namespace pvisor::sandbox
