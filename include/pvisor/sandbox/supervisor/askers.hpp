#pragma once

#include <deque>
#include <memory>

#include "pvisor/base/clock.hpp"
#include "pvisor/control/sandbox_protocol.hpp"
#include "pvisor/sandbox/supervisor/system_call.hpp"

namespace pvisor::sandbox {

/// Remembers which program made each of the latest connects and sends. One that is denied has often exited by
/// the time that we hear of it, so its name is read at its first call. A program chooses its own name, so
/// this is a lead and no proof.
class Askers {
 public:
  void note(const SystemCall& call, Source source);
  /// Those since the last call, oldest first.
  control::AskerReport take();

 private:
  struct Program {
    pid_t thread = 0;
    Instant seen;
    std::shared_ptr<const std::string> description;
  };

  std::array<Program, 64> programs_;  // By thread, modulo their number.
  std::deque<std::pair<Source, std::shared_ptr<const std::string>>> calls_;
};

}  // namespace pvisor::sandbox
