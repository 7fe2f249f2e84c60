#include "commands.hpp"
#include "pvisor/launcher/cli/advice.hpp"
#include "pvisor/launcher/run/launch.hpp"

namespace pvisor::launcher {
namespace {

int run(const Arguments& arguments) {
  Settings settings = arguments.settings();
  if (!arguments.operands.empty()) settings.command = arguments.operands;
  const record::RunRecord record = run_workload(settings);
  if (!settings.quiet) summarize_denials(record);
  return record.exit_code.value();
}

}  // namespace

Command run_command() {
  return {.name = "run",
          .operands = "[--] CMD [ARG...]",
          .summary = "Run a command with its network behind the policy",
          .example = "pvisor run --allow example.com:443 -- curl https://example.com",
          .scope = Option::Scope::run,
          .most_operands = SIZE_MAX,
          .run = run};
}

}  // namespace pvisor::launcher
