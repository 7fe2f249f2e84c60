#pragma once

#include <termios.h>

#include "pvisor/control/sandbox_protocol.hpp"

namespace pvisor::launcher {

/// What the launcher found when it started.
struct Caller {
  control::Inheritance inheritance;
  std::vector<int> passed_sockets;  ///< Among its descriptors, by --pass-fd.
  /// The terminal's mode, if we are in its foreground.
  std::optional<termios> terminal;

  /// Before the launcher opens or blocks anything. Closes the descriptors that the workload may not have.
  static Caller examine(const std::vector<int>& passed);
};

}  // namespace pvisor::launcher
