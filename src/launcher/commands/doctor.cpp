#include "pvisor/launcher/doctor/doctor.hpp"

#include "commands.hpp"
#include "pvisor/base/json.hpp"
#include "pvisor/launcher/cli/output.hpp"

namespace pvisor::launcher {
namespace {

int doctor(const Arguments& arguments) {
  Json list = Json::array();
  Table table;
  bool can_enforce = false;
  for (const Finding& finding : examine_host()) {
    can_enforce |= finding.name == "host" && finding.works;
    list.push_back({{"kind", finding.kind},
                    {"name", finding.name},
                    {"works", finding.works},
                    {"detail", finding.detail},
                    {"remedy", finding.works ? Json() : Json(finding.remedy)}});
    table.push_back({finding.kind, finding.name, finding.works ? "ok" : "no", finding.detail});
    if (!finding.works && !finding.remedy.empty()) table.push_back({"", "", "", "fix: " + finding.remedy});
  }
  print(arguments.has("json") ? to_text({{"can_enforce", can_enforce}, {"checks", list}}, 2) + "\n"
                              : render(table));
  return can_enforce ? 0 : 1;
}

}  // namespace

Command doctor_command() {
  return {.name = "doctor",
          .summary = "Say which drivers work here, why not, and the fix",
          .example = "pvisor doctor",
          .own_flags = {json_flag},
          .run = doctor};
}

}  // namespace pvisor::launcher
