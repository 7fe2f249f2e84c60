#include "world.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "pvisor/base/error.hpp"
#include "pvisor/os/places.hpp"
#include "pvisor/os/process.hpp"

namespace pvisor::world {
namespace {

Path& folder() {
  static Path path;
  return path;
}

void make_namespaces() {
  const uid_t user = geteuid();
  const gid_t group = getegid();
  check(unshare(CLONE_NEWNET | CLONE_NEWNS | CLONE_NEWPID | (user == 0 ? 0 : CLONE_NEWUSER)),
        "make the test world's namespaces");
  if (user == 0) return;
  write_file("/proc/self/setgroups", "deny");
  write_file("/proc/self/uid_map", fmt::format("0 {} 1", user));
  write_file("/proc/self/gid_map", fmt::format("0 {} 1", group));
}

/// Returns in a child of the world's PID 1, which reaps orphans until that child ends.
void go_on_below_init() {
  if (const pid_t init = check(fork(), "start the world's init"); init != 0) {
    const int code = wait_for_exit(init);
    umount2(folder().c_str(), MNT_DETACH);
    rmdir(folder().c_str());
    _exit(code);
  }
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const pid_t tests = check(fork(), "start the tests");
  if (tests == 0) return;
  int status = 0;
  while (wait(&status) != tests) continue;
  _exit(exit_code_of(status));
}

}  // namespace

const Path& root() { return folder(); }

void enter() {
  std::string name = "/var/tmp/pvisor-world-XXXXXX";
  check(mkdtemp(name.data()) == nullptr ? -1 : 0, "make the world's folder");
  folder() = name;
  make_namespaces();
  check(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), "detach the world's mounts");
  go_on_below_init();
  const Output built =
      output_of({"bash", PVISOR_SOURCE_DIR "/tests/world/build.sh"},
                {"PATH=/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin", "WORLD=" + name,
                 std::string("SOURCE=") + PVISOR_SOURCE_DIR, std::string("BUILD=") + PVISOR_BUILD_DIR,
                 "PROGRAMS=" + places::variable("PVISOR_TEST_PROGRAMS").value_or("")});
  if (built.exit_code != 0) fail("the test world could not be built: {}", built.text);
}

Outcome shell(const std::string& script, const Path& place, As who, std::chrono::seconds patience) {
  const pid_t child = spawn([&] {
    setsid();
    silence(STDIN_FILENO);
    // Files, not pipes, so that a server which the script leaves behind can't hold us up.
    for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
      const Fd file(open(fmt::format("{}/stream-{}", root().native(), stream).c_str(),
                         O_WRONLY | O_CREAT | O_TRUNC | O_APPEND, 0666));
      fchmod(file.get(), 0666);
      dup2(file.get(), stream);
    }
    close_descriptors_except({});
    return execute({"timeout", "--signal=KILL", std::to_string(patience.count()), "bash",
                    root() / "kit/enter.sh", who == As::root ? "root" : "user", place, script},
                   {"PATH=/usr/bin:/bin:/usr/sbin:/sbin", "WORLD=" + root().native()});
  });
  const int code = wait_for_exit(child);
  kill(-child, SIGKILL);
  return {code, read_file(root() / "stream-1"), read_file(root() / "stream-2")};
}

}  // namespace pvisor::world
