#pragma once

#include <array>
#include <csignal>
#include <functional>
#include <span>

#include "pvisor/event/reactor.hpp"

namespace pvisor {

sigset_t signal_set(std::span<const int> signals);

/// Blocks some signals, for good, and reports them on the reactor instead.
class Signals {
 public:
  Signals(Reactor& reactor, std::span<const int> signals, std::function<void(int)> on_signal);

 private:
  Watch watch_;
};

/// The signals that a process in the middle passes on to the workload.
inline constexpr std::array forwarded_signals{SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,  SIGUSR1, SIGUSR2,
                                              SIGTTIN, SIGTTOU, SIGALRM, SIGWINCH, SIGTSTP, SIGCONT};

/// As under nohup. A signal that is blocked is reported even so.
bool is_ignored(int signal);

/// Stops this process as `signal` would by default, and returns when it is continued.
void stop_self(int signal);

}  // namespace pvisor
