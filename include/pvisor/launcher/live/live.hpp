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
  allow_once,
  watch,

  // From it.
  done,  ///< With run.json, after `status`.
  refused,
  events,
  question,
  settled,  ///< The question needs no answer any more.
};

/// Throws unless the run is live.
std::unique_ptr<Channel> call_run(Reactor& reactor, const record::RunFolder& folder);
/// The record with its counters as they are now, or as last saved if the launcher doesn't answer.
record::RunRecord current_record(const record::RunFolder& folder);

}  // namespace pvisor::launcher
