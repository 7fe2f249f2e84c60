#include "virtiofsd.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "pvisor/lockdown/seccomp_program.hpp"
#include "pvisor/os/namespaces.hpp"
#include "pvisor/os/process.hpp"
#include "pvisor/os/sockets.hpp"
#include "pvisor/sandbox/vm_init/protocol.hpp"

namespace pvisor::sandbox {
namespace {

/// In the spelling that both Debian 12's virtiofsd and the later one in Rust take. It confines itself, by a
/// chroot where it is root. The guest trusts what it knows of a file for a second.
Strings virtiofsd_command(const control::VmSpec& vm, const Fd& listener) {
  return {vm.virtiofsd.value(), fmt::format("--fd={}", listener.get()), "-o",
          fmt::format("source={}/{},cache=auto,announce_submounts,sandbox={}", export_dir, shared_tag,
                      geteuid() == 0 ? "chroot" : "namespace")};
}

/// It gives up if it can't drop the user's other groups, which our user namespace forbids. The workload needs
/// them too.
void keep_groups() {
  SeccompProgram program(SCMP_ACT_ALLOW);
  program.add(SCMP_ACT_ERRNO(0), SCMP_SYS(setgroups));
  check(program.compile().load(), "install a seccomp filter for virtiofsd");
}

}  // namespace

Fd start_virtiofsd(const control::VmSpec& vm, const Fd& log) {
  // Nothing else is in this network namespace.
  const Path address = std::string("\0virtiofsd", 10);
  const Fd listener = listen_on_path(address);
  Fd for_qemu = connect_to_path(address);
  check(for_qemu.get(), "connect to virtiofsd");
  auto [ours, theirs] = make_socket_pair();
  char turn = 0;
  // It needs capabilities, which it gets in a user namespace of its own. There our mounts can't be changed.
  const pid_t child = spawn([&, parent = theirs.get()] {
    setsid();
    silence(STDIN_FILENO);
    dup2(log.get(), STDOUT_FILENO);
    dup2(log.get(), STDERR_FILENO);
    close_descriptors_except({listener.get(), parent});
    prctl(PR_SET_DUMPABLE, 1);  // Or its maps would be root's.
    check(unshare(CLONE_NEWUSER), "make a user namespace for virtiofsd");
    if (!write_all(parent, "+") || read(parent, &turn, 1) != 1) return 1;
    make_capabilities_ambient();
    keep_groups();
    fcntl(listener.get(), F_SETFD, 0);
    fcntl(listener.get(), F_SETFL, 0);
    unblock_all_signals();
    raise_descriptor_limit();
    return execute(virtiofsd_command(vm, listener), {"RUST_LOG=error"});
  });
  theirs.reset();
  if (read(ours.get(), &turn, 1) == 1) {
    map_ids(child, vm.as_root);
    write_all(ours.get(), "+");
  }
  return for_qemu;
}

}  // namespace pvisor::sandbox
