#include "pvisor/event/signals.hpp"

#include <sys/signalfd.h>
#include <unistd.h>

#include "pvisor/base/error.hpp"

namespace pvisor {

sigset_t signal_set(std::span<const int> signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) sigaddset(&set, signal);
  return set;
}

Signals::Signals(Reactor& reactor, std::span<const int> signals, std::function<void(int)> on_signal) {
  const sigset_t set = signal_set(signals);
  sigprocmask(SIG_BLOCK, &set, nullptr);
  watch_ = Watch(reactor, Fd(check(signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK), "watch for signals")));
  watch_.whenever_readable([fd = watch_.fd(), on_signal = std::move(on_signal)] {
    signalfd_siginfo info{};
    if (read(fd, &info, sizeof info) == sizeof info) on_signal(static_cast<int>(info.ssi_signo));
  });
}

bool is_ignored(int signal) {
  struct sigaction action {};
  return sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

void stop_self(int signal) {
  const sigset_t set = signal_set(std::array{signal});
  sigset_t before;
  kill(getpid(), signal);
  sigprocmask(SIG_UNBLOCK, &set, &before);
  sigprocmask(SIG_SETMASK, &before, nullptr);
}

}  // namespace pvisor
