#pragma once

#include <set>

#include "pvisor/launcher/executor/sandbox_handle.hpp"
#include "pvisor/launcher/run/session.hpp"

namespace pvisor::launcher {

/// Starts a prepared workload and stays with it to the end, so that to its caller pvisor behaves like the
/// workload itself: signals go in, and stops and the exit code come out.
class Attendant {
 public:
  Attendant(Run& session, SandboxHandle& workload, const Job& job);

  /// Returns with the record complete.
  void attend();

 private:
  void on_signal(int signal);
  void on_message(const Message& message);
  void on_exit(int wait_status);
  void note_socket(const std::string& path, bool allowed);
  /// False if the host's port is taken.
  bool publish(Publication publication);

  Run& session_;
  Channel& init_;
  const Job& job_;
  Timer timeout_;
  std::optional<int> wait_status_;
  bool timed_out_ = false;
  std::set<std::uint16_t> published_;
};

}  // namespace pvisor::launcher
