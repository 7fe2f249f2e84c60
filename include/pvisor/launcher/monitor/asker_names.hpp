#pragma once

#include <functional>
#include <unordered_map>

#include "pvisor/control/sandbox_protocol.hpp"

namespace pvisor::launcher {

/// Joins the sockets that the engine names to the programs that the supervisor has seen use them.
class AskerNames {
 public:
  /// The text is empty if the program is not known.
  using Done = std::function<void(const std::string&)>;

  /// Calls back after the next report, or at once if there will be none. True if a report must now be asked
  /// for.
  bool find(Source source, Done done);
  /// True if another must be asked for.
  bool add(const control::AskerReport& report);
  /// No more reports will come.
  void close();

 private:
  using Waiting = std::vector<std::pair<Source, Done>>;

  void answer(const Waiting& waiting) const;

  std::unordered_map<Source, std::string> names_;
  Waiting asked_;
  Waiting not_yet_asked_;  // The report that is on its way may be older than their sockets.
  bool is_closed_ = false;
};

}  // namespace pvisor::launcher
