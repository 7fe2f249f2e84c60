#include "commands.hpp"
#include "pvisor/base/error.hpp"
#include "pvisor/launcher/cli/output.hpp"
#include "pvisor/launcher/live/live.hpp"
#include "pvisor/os/places.hpp"

namespace pvisor::launcher {
namespace {

std::string label_value(std::string_view text) { return escape(printable(text), "\"\\"); }

int metrics(const Arguments& /*arguments*/) {
  std::vector<record::RunRecord> live;
  for (const record::RunFolder& folder : record::Store(places::runs()).all()) {
    try {
      if (folder.is_live() && folder.has_record()) live.push_back(current_record(folder));
    } catch (const Error& error) {
      tell_user(error.what());  // One bad record must not hide the rest.
    }
  }
  std::string text = fmt::format(
      "# HELP pvisor_live_runs Runs that are live now\n# TYPE pvisor_live_runs gauge\npvisor_live_runs {}\n",
      live.size());
  for (const record::CounterInfo& info : record::counter_table()) {
    const std::string name = fmt::format("pvisor_{}{}", info.name, info.is_gauge ? "" : "_total");
    text += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, info.meaning,
                        info.is_gauge ? "gauge" : "counter");
    for (const record::RunRecord& run : live) {
      text += fmt::format("{}{{run_id=\"{}\",name=\"{}\",driver=\"{}\"}} {}\n", name, label_value(run.run_id),
                          label_value(run.name.value_or("")), name_of(run.network_interception.driver),
                          run.network_interception_metrics.counters.*info.member);
    }
  }
  return print(text);
}

}  // namespace

Command metrics_command() {
  return {.name = "metrics",
          .summary = "Print the live runs' counters for Prometheus",
          .example = "pvisor metrics > pvisor.prom",
          .run = metrics};
}

}  // namespace pvisor::launcher
