#include "pvisor/launcher/cli/advice.hpp"
#include "pvisor/launcher/cli/command.hpp"
#include "pvisor/launcher/run/launch.hpp"

namespace pvisor::cli {
namespace {

int run(const Arguments& arguments) {
  config::Settings settings = arguments.settings();
  if (!arguments.operands.empty()) settings.command = arguments.operands;
  const record::RunRecord record = launch::run(settings);
  if (!settings.quiet) summarize_denials(record);
  return record.exit_code.value();
}

}  // namespace

Command run_command() {
  return {.name = "run",
          .operands = "[--] CMD [ARG...]",
          .summary = "Run a command with its network behind the policy",
          .example = "pvisor run --allow example.com:443 -- curl https://example.com",
          .scope = config::Option::Scope::run,
          .most_operands = SIZE_MAX,
          .run = run};
}

}  // namespace pvisor::cli
