#include <fcntl.h>
#include <unistd.h>

#include "pvisor/base/error.hpp"
#include "pvisor/launcher/cli/command.hpp"
#include "pvisor/launcher/cli/output.hpp"
#include "pvisor/launcher/client/live.hpp"

namespace pvisor::launcher {
namespace {

int logs(const Arguments& arguments) {
  const record::RunFolder folder = arguments.run();
  if (folder.is_live()) current_record(folder);  // This has the engine report what it has.
  const Fd file(
      check(open(folder.events().c_str(), O_RDONLY | O_CLOEXEC), "open {}", folder.events().native()));
  std::string unshown;
  for (bool more_may_come = true; more_may_come;) {
    more_may_come = arguments.has("follow") && folder.is_live();
    unshown += read_all(file.get(), folder.events());
    const std::size_t whole = unshown.rfind('\n') + 1;
    print(at_place(folder.events().native(), [&] {
      return format_events(std::string_view(unshown).substr(0, whole), arguments.has("denied"),
                           arguments.has("json"));
    }));
    unshown.erase(0, whole);
    if (more_may_come) usleep(50'000);
  }
  return 0;
}

}  // namespace

Command logs_command() {
  return {
      .name = "logs",
      .operands = "[RUN]",
      .summary = "Print a line for each decision",
      .example = "pvisor logs --denied --follow",
      .own_flags = {{"follow", "", "Go on until the run ends"}, {"denied", "", "Only denials"}, json_flag},
      .most_operands = 1,
      .run = logs};
}

}  // namespace pvisor::launcher
