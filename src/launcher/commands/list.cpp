#include <unistd.h>

#include "commands.hpp"
#include "pvisor/base/error.hpp"
#include "pvisor/base/json.hpp"
#include "pvisor/launcher/cli/output.hpp"
#include "pvisor/os/places.hpp"

namespace pvisor::launcher {
namespace {

Json summary_of(const record::RunRecord& run) {
  const record::Counters& counters = run.network_interception_metrics.counters;
  return {{"run_id", run.run_id},
          {"name", run.name},
          {"command", run.command},
          {"executor", run.executor},
          {"workspace", run.workspace},
          {"state", run.state},
          {"exit_code", run.exit_code},
          {"started_at_unix_ms", run.started_at_unix_ms},
          {"finished_at_unix_ms", run.finished_at_unix_ms},
          {"driver", run.network_interception.driver},
          {"policy_allowed", counters.policy_allowed},
          {"policy_denied", counters.policy_denied}};
}

Strings row_of(const record::RunRecord& run) {
  const record::Counters& counters = run.network_interception_metrics.counters;
  std::string command = format_command(run.command);
  if (command.size() > 60) command = command.substr(0, 57) + "...";
  const char* const or_more = run.has_final_counts() ? "" : "+";
  return {run.run_id,
          std::string(name_of(run.state)),
          run.exit_code ? std::to_string(*run.exit_code) : "-",
          std::to_string(counters.policy_allowed) + or_more,
          std::to_string(counters.policy_denied) + or_more,
          run.name.value_or("-"),
          command};
}

int list(const Arguments& arguments) {
  const bool as_json = arguments.has("json");
  Json summaries = Json::array();
  Table table{{"RUN", "STATE", "EXIT", "ALLOWED", "DENIED", "NAME", "COMMAND"}};
  for (const record::RunFolder& folder : record::Store(places::runs()).all()) {
    if (!folder.has_record()) continue;
    try {
      const record::RunRecord run = folder.load();
      if (as_json) summaries.push_back(summary_of(run));
      if (!as_json) table.push_back(row_of(run));
    } catch (const Error& error) {
      if (folder.has_record()) tell_user(error.what());  // One bad record must not hide the rest.
    }
  }
  return print(as_json ? to_text(summaries, 2) + "\n" : render(table));
}

}  // namespace

Command list_command() {
  return {.name = "list",
          .summary = "List the runs, newest first",
          .example = "pvisor list",
          .own_flags = {json_flag},
          .run = list};
}

}  // namespace pvisor::launcher
