#include "commands.hpp"
#include "pvisor/base/error.hpp"
#include "pvisor/launcher/live/live.hpp"

namespace pvisor::launcher {
namespace {

template <LiveKind kind>
int change(const Arguments& arguments) {
  Reactor reactor;
  const auto run = call_run(reactor, arguments.run());
  run->send(kind, arguments.operands[1]);
  const auto reply = run->await(std::chrono::seconds(10));
  if (!reply)
    throw failure("the run has not answered")
        .with_remedy("if it is suspended, the change applies when it goes on");
  if (reply->as<LiveKind>() == LiveKind::refused) throw Error(reply->body);
  return 0;
}

}  // namespace

Command allow_command() {
  return {.name = "allow",
          .operands = "RUN TARGET",
          .summary = "Add an allow rule to a live run",
          .example = "pvisor allow last example.com:443",
          .least_operands = 2,
          .most_operands = 2,
          .run = change<LiveKind::allow>};
}

Command deny_command() {
  return {.name = "deny",
          .operands = "RUN TARGET",
          .summary = "Add a deny rule to a live run, and cut the flows that it covers",
          .example = "pvisor deny last example.com",
          .least_operands = 2,
          .most_operands = 2,
          .run = change<LiveKind::deny>};
}

}  // namespace pvisor::launcher
