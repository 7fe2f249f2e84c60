#include "pvisor/launcher/presets/presets.hpp"

#include "pvisor/base/error.hpp"
#include "pvisor/launcher/cli/output.hpp"
#include "pvisor/launcher/policy_commands/commands.hpp"
#include "pvisor/os/places.hpp"

namespace pvisor::launcher {
namespace {

int presets(const Arguments& arguments) {
  const auto chosen =
      arguments.operands.empty() ? all_presets() : std::vector{find_preset(lowercase(arguments.operands[0]))};
  Table table;
  for (const Preset& preset : chosen) {
    table.push_back({preset.name, preset.description});
    try {
      for (const policy::Rule& rule : rules_of(preset, places::current()).allow) {
        table.push_back(
            {"", "  " + rule.target() +
                     (rule.request && rule.request->graphql_queries ? ", GraphQL queries only" : "")});
      }
    } catch (const Error& error) {
      table.push_back({"", fmt::format("  {}", error.what())});
    }
  }
  return print(render(table));
}

}  // namespace

Command policy_presets_command() {
  return {.name = "policy presets",
          .operands = "[NAME]",
          .summary = "List the presets and their rules",
          .example = "pvisor policy presets npm",
          .most_operands = 1,
          .run = presets};
}

}  // namespace pvisor::launcher
