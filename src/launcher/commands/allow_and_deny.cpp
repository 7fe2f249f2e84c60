#include "commands.hpp"
#include "pvisor/base/error.hpp"
#include "pvisor/launcher/live/live.hpp"

namespace pvisor::launcher {
namespace {

template <LiveKind kind>
int change(const Arguments& arguments) {
  if (arguments.operands.size() == 1 && arguments.names_a_live_run())
    throw failure("{} is a run, and the target is missing", arguments.operands[0])
        .with_remedy("add a host, as in example.com:443");
  tell_run(arguments.live_run(arguments.operands.size() > 1), kind, arguments.operands.back());
  return 0;
}

}  // namespace

Command allow_command() {
  return {.name = "allow",
          .operands = "[RUN] TARGET",
          .summary = "Add an allow rule to a live run",
          .example = "pvisor allow last example.com:443",
          .least_operands = 1,
          .most_operands = 2,
          .run = change<LiveKind::allow>};
}

Command deny_command() {
  return {.name = "deny",
          .operands = "[RUN] TARGET",
          .summary = "Add a deny rule to a live run, and cut the flows that it covers",
          .example = "pvisor deny last example.com",
          .least_operands = 1,
          .most_operands = 2,
          .run = change<LiveKind::deny>};
}

}  // namespace pvisor::launcher
