#include "pvisor/os/console.hpp"

#include <fcntl.h>
#include <poll.h>
#include <termios.h>
#include <unistd.h>

#include <climits>
#include <csignal>

#include "pvisor/base/error.hpp"
#include "pvisor/base/text.hpp"
#include "pvisor/os/fd.hpp"

namespace pvisor {
bool is_asked_to_end() {
  sigset_t pending;
  sigpending(&pending);
  return std::ranges::any_of(ending_signals, [&](int signal) { return sigismember(&pending, signal) == 1; });
}

void occupy_closed_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    // open takes the lowest free number. The wrong direction makes every read or write give EBADF.
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

int print(std::string_view text) {
  return check(write_all(STDOUT_FILENO, text) ? 0 : -1, "write to standard output");
}

void print_to_error(std::string_view text) {
  while (!text.empty()) {
    if (pollfd room{.fd = STDERR_FILENO, .events = POLLOUT}; poll(&room, 1, 500) == 0) {
      if (is_asked_to_end()) return;
      continue;
    }
    const std::string_view piece = text.substr(0, PIPE_BUF);
    if (!write_all(STDERR_FILENO, piece)) return;
    text.remove_prefix(piece.size());
  }
}

void tell_user(std::string_view message) { print_to_error(fmt::format("pvisor: {}\n", printable(message))); }

bool is_terminal_taken() {
  termios mode{};
  return tcgetattr(STDERR_FILENO, &mode) == 0 && (mode.c_lflag & ICANON) == 0;
}

}  // namespace pvisor
