#include "pvisor/launcher/executor/caller.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "pvisor/base/error.hpp"
#include "pvisor/os/process.hpp"
#include "pvisor/os/sockets.hpp"

namespace pvisor::launcher {
namespace {

/// A connected Unix stream is how Node and sshd make a pipe. Any other socket could be aimed somewhere new,
/// and a folder would lead to the files as they are outside.
bool is_harmless(int fd, const struct stat& status) {
  if (!S_ISSOCK(status.st_mode)) return !S_ISDIR(status.st_mode);
  SocketAddress peer;
  return get_option(fd, SOL_SOCKET, SO_DOMAIN) == AF_UNIX &&
         get_option(fd, SOL_SOCKET, SO_TYPE) == SOCK_STREAM && getpeername(fd, peer.get(), &peer.size) == 0;
}

}  // namespace

Caller Caller::examine(const std::vector<int>& passed) {
  Caller caller;
  control::Inheritance& inheritance = caller.inheritance;
  sigset_t blocked;
  sigprocmask(SIG_BLOCK, nullptr, &blocked);
  for (int signal = 1; signal < NSIG; ++signal) {
    if (sigismember(&blocked, signal) == 1) inheritance.blocked_signals.push_back(signal);
  }

  struct stat status {};
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fstat(stream, &status) == 0 && !is_harmless(stream, status)) {
      throw failure("standard {} is a socket or a folder, which would be a way around the policy",
                    spellings("input", "output", "error").at(static_cast<std::size_t>(stream)))
          .with_remedy("put a pipe in between, as with `| cat`");
    }
  }
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    const int fd = static_cast<int>(parse_number(entry.path().filename().native()).value_or(0));
    const bool is_plain = fstat(fd, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISREG(status.st_mode));
    // Namespaces, and files of /proc, also pass for plain files.
    const std::string target = std::filesystem::read_symlink(entry.path());
    const bool is_named =
        target.starts_with("pipe:") || (target.starts_with('/') && !target.starts_with("/proc/"));
    if (fd > STDERR_FILENO && is_plain && is_named) inheritance.descriptors.push_back(fd);
  }
  for (const int fd : passed) {
    if (fstat(fd, &status) < 0)
      throw failure("--pass-fd {} is not open", fd).with_remedy("open it for pvisor, as with `{}<FILE`", fd);
    if (S_ISDIR(status.st_mode))
      throw failure("--pass-fd {} is a folder, which would lead to your files as they are outside", fd)
          .with_remedy("use --writable");
    if (!contains(inheritance.descriptors, fd)) inheritance.descriptors.push_back(fd);
    if (S_ISSOCK(status.st_mode)) caller.passed_sockets.push_back(fd);
  }
  close_descriptors_except(inheritance.descriptors);

  if (termios mode{}; tcgetpgrp(STDIN_FILENO) == getpgrp() && tcgetattr(STDIN_FILENO, &mode) == 0)
    caller.terminal = mode;
  inheritance.owns_terminal = getpgrp() == getpid() && isatty(STDOUT_FILENO) == 1 &&
                              isatty(STDERR_FILENO) == 1 && tcgetpgrp(STDIN_FILENO) == getpid();
  return caller;
}

}  // namespace pvisor::launcher
