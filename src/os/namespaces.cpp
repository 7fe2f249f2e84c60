#include "pvisor/os/namespaces.hpp"

#include <fcntl.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <sys/ioctl.h>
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

}  // namespace

pid_t spawn_in_namespaces(const std::function<int()>& body) {
  constexpr unsigned long flags =
      CLONE_NEWUSER | CLONE_NEWNET | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC | SIGCHLD;
  const auto child = static_cast<pid_t>(syscall(SYS_clone, flags, nullptr, nullptr, nullptr, nullptr));
  if (child < 0 && errno == ENOSPC)
    fail("cannot make namespaces: a limit such as user.max_user_namespaces forbids it");
  check(child, "make namespaces");
  if (child == 0) exit_with(body);
  return child;
}

void map_ids(pid_t child) {
  const Path process = fmt::format("/proc/{}", child);
  const bool is_root = geteuid() == 0;
  if (!is_root) write_file(process / "setgroups", "deny");
  write_file(process / "uid_map", is_root ? identity_map("uid_map") : fmt::format("{0} {0} 1", geteuid()));
  write_file(process / "gid_map", is_root ? identity_map("gid_map") : fmt::format("{0} {0} 1", getegid()));
}

void enter_network_of(pid_t process) {
  const Fd network(open(fmt::format("/proc/{}/ns/net", process).c_str(), O_RDONLY | O_CLOEXEC));
  if (!network)
    fail("cannot reach process {}: {}; give the id of a running process of your own", process,
         error_text(errno));
  if (is_own(network, "/proc/self/ns/net"))
    fail("process {} shares this network; start its container with --network none", process);
  const Fd owner(
      check(ioctl(network.get(), NS_GET_USERNS), "find who owns the network of process {}", process));
  if (!is_own(owner, "/proc/self/ns/user"))
    check(setns(owner.get(), CLONE_NEWUSER), "enter the user namespace of process {}", process);
  check(setns(network.get(), CLONE_NEWNET), "enter the network of process {}", process);
}

}  // namespace pvisor
