#include "pvisor/os/namespaces.hpp"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

#include "pvisor/base/error.hpp"
#include "pvisor/os/files.hpp"
#include "pvisor/os/process.hpp"

namespace pvisor {
namespace {

/// A map of every id that exists here to itself.
std::string identity_map(const char* name) {
  const std::string own = read_file(Path("/proc/self") / name);
  std::string map;
  for (const std::string_view line : split(own, "\n")) {
    const auto fields = split(line, " ");
    map += fmt::format("{0} {0} {1}\n", fields.at(0), fields.at(2));
  }
  return map;
}

bool is_own(const Fd& space, const char* own) {
  struct stat theirs {};
  struct stat ours {};
  return fstat(space.get(), &theirs) == 0 && stat(own, &ours) == 0 && theirs.st_ino == ours.st_ino;
}

struct Helper {
  std::vector<char*> arguments;
  int passed;
  bool in_namespaces;
  int error = 0;

  /// In the child, which shares our memory until exec, while we wait.
  static int start(void* self) {
    auto& helper = *static_cast<Helper*>(self);
    if (helper.in_namespaces) make_capabilities_ambient();
    fcntl(helper.passed, F_SETFD, 0);
    execve(helper.arguments[0], helper.arguments.data(), &helper.arguments.back());
    helper.error = errno;
    return 1;
  }
};

Error namespace_failure(int error) {
  return failure("cannot make namespaces: {}",
                 error == ENOSPC ? "a limit such as user.max_user_namespaces forbids it" : error_text(error))
      .with_code(ErrorCode::no_namespaces);
}

using Capabilities = std::array<__user_cap_data_struct, 2>;

/// Reads or writes ours, by capget or capset.
long exchange_capabilities(long call, Capabilities& sets) {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  return syscall(call, &header, sets.data());
}

Capabilities own_capabilities() {
  Capabilities sets{};
  exchange_capabilities(SYS_capget, sets);
  return sets;
}

}  // namespace

bool has_capability(unsigned capability) {
  return (own_capabilities().at(capability / 32).effective >> capability % 32 & 1U) != 0;
}

void keep_only_capabilities(std::uint32_t kept) {
  kept &= own_capabilities()[0].permitted;
  Capabilities sets{{{.effective = kept, .permitted = kept}}};
  check(exchange_capabilities(SYS_capset, sets), "drop the capabilities");
}

void make_capabilities_ambient() {
  Capabilities sets = own_capabilities();
  for (__user_cap_data_struct& set : sets) set.inheritable = set.permitted;
  exchange_capabilities(SYS_capset, sets);
  for (int capability = 0; prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, capability, 0, 0) == 0;) ++capability;
}

pid_t start_helper(const Strings& command, int passed, bool in_namespaces) {
  constexpr int namespaces = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC;
  Helper helper{c_strings(command), passed, in_namespaces};
  alignas(16) std::array<char, 32768> stack;
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, &before);
  const pid_t child = clone(Helper::start, stack.data() + stack.size(),
                            CLONE_VM | CLONE_VFORK | SIGCHLD | (in_namespaces ? namespaces : 0), &helper);
  const int error = errno;
  sigprocmask(SIG_SETMASK, &before, nullptr);
  if (child < 0 && in_namespaces) throw namespace_failure(error);
  errno = error;
  check(child, "start a process");
  if (helper.error == 0) return child;
  wait_for_exit(child);
  throw failure("cannot start {}: {}", command[0], error_text(helper.error))
      .with_remedy("install pvisor again");
}

void map_ids(pid_t child, bool as_root) {
  const Path process = fmt::format("/proc/{}", child);
  const bool is_root = geteuid() == 0;
  if (!is_root) write_file(process / "setgroups", "deny");
  write_file(process / "uid_map",
             is_root ? identity_map("uid_map") : fmt::format("{} {} 1", as_root ? 0 : geteuid(), geteuid()));
  write_file(process / "gid_map",
             is_root ? identity_map("gid_map") : fmt::format("{} {} 1", as_root ? 0 : getegid(), getegid()));
}

void enter_new_network() {
  if (unshare(CLONE_NEWNET) < 0) throw namespace_failure(errno);
}

void enter_network_of(pid_t process) {
  const Fd network(open(fmt::format("/proc/{}/ns/net", process).c_str(), O_RDONLY | O_CLOEXEC));
  if (!network)
    throw failure("cannot reach process {}: {}", process, error_text(errno))
        .with_remedy("give the id of a running process of your own");
  if (is_own(network, "/proc/self/ns/net"))
    throw failure("process {} shares this network", process)
        .with_remedy("start its container with --network none");
  const Fd owner(
      check(ioctl(network.get(), NS_GET_USERNS), "find who owns the network of process {}", process));
  if (!is_own(owner, "/proc/self/ns/user"))
    check(setns(owner.get(), CLONE_NEWUSER), "enter the user namespace of process {}", process);
  check(setns(network.get(), CLONE_NEWNET), "enter the network of process {}", process);
}

}  // namespace pvisor
