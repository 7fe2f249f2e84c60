#include <fcntl.h>

#include "commands.hpp"
#include "pvisor/base/error.hpp"
#include "pvisor/launcher/live/live.hpp"
#include "pvisor/os/places.hpp"
#include "pvisor/os/process.hpp"

namespace pvisor::launcher {
namespace {

int exec(const Arguments& arguments) {
  // Without dashes, the first word is the command unless a live run goes by it.
  Strings command = arguments.operands;
  const bool has_dashes = command.size() > 1 && command[1] == "--" && arguments.before_dashes > 0;
  const bool is_named =
      has_dashes || (arguments.before_dashes > 0 && command.size() > 1 && arguments.names_a_live_run());
  command.erase(command.begin(), command.begin() + (is_named ? 1 : 0) + (has_dashes ? 1 : 0));
  if (command.empty())
    throw failure("there is no command to run").with_remedy("write `pvisor exec [RUN] -- CMD`");

  auto [ours, theirs] = make_socket_pair();
  tell_run(arguments.live_run(is_named), LiveKind::exec, {}, descriptors(std::move(theirs)));
  fcntl(ours.get(), F_SETFD, 0);
  command.insert(command.begin(), {places::installed("lib/pvisor/sandbox-init"), std::to_string(ours.get()),
                                   places::current()});
  return execute(command, {});
}

}  // namespace

Command exec_command() {
  return {.name = "exec",
          .operands = "[RUN] [--] CMD [ARG...]",
          .summary = "Run another command in a live run, with its policy, files and loopback",
          .example = "pvisor exec last -- npm test",
          .least_operands = 1,
          .most_operands = SIZE_MAX,
          .run = exec};
}

}  // namespace pvisor::launcher
