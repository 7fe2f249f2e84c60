#pragma once

#include <memory>

#include "pvisor/event/channel.hpp"
#include "pvisor/record/store.hpp"

/// What other pvisor commands and a live run's launcher say to each other, on the socket in the run's folder.
namespace pvisor::launcher {

enum class LiveKind : std::uint8_t {
  // To the launcher. A body is a target.
  status,
  allow,
  deny,
  answer,  ///< A question's number, a space, and once, run or deny.
  watch,
  exec,  ///< Carries a socket for the command's streams.

  // From it.
  done,  ///< With run.json, after `status`.
  refused,
  events,
  question,  ///< A LiveQuestion.
  settled,   ///< The number of a question that needs no answer any more.
};

struct LiveQuestion {
  std::uint64_t id = 0;
  std::string target;
  std::string asked_by;  ///< Empty if that is not known.

  std::string encode() const;
  static LiveQuestion decode(std::string_view text);
};

/// Throws unless the run is live.
std::unique_ptr<Channel> call_run(Reactor& reactor, const record::RunFolder& folder);
/// Waits until it is done, and throws if it is refused.
void tell_run(const record::RunFolder& folder, LiveKind kind, std::string_view body,
              std::vector<Fd> descriptors = {});
/// The record with its counters as they are now, or as last saved if the launcher doesn't answer.
record::RunRecord current_record(const record::RunFolder& folder);

}  // namespace pvisor::launcher
