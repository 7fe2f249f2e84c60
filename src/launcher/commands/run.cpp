#include <csignal>

#include "commands.hpp"
#include "pvisor/launcher/cli/advice.hpp"
#include "pvisor/launcher/cli/file_advice.hpp"
#include "pvisor/launcher/files/finished.hpp"
#include "pvisor/launcher/presets/presets.hpp"
#include "pvisor/launcher/run/launch.hpp"
#include "pvisor/os/console.hpp"

namespace pvisor::launcher {
namespace {

void mention_earlier_changes() {
  std::vector<held::RunFolder> folders = settle_killed_runs();
  if (folders.empty()) return;
  std::erase_if(folders, [key = held::key_of(current_project())](const held::RunFolder& folder) {
    return folder.project_key != key;
  });
  if (!folders.empty())
    tell_user(fmt::format(
        "this run won't see the held changes of {} here; see `pvisor diff`, `apply` and `discard`",
        count_of(folders.size(), "earlier run")));
}

void suggest_read_presets(const Settings& settings, const record::Files& files) {
  if (settings.presets.empty() ||
      (files.without_tokens.empty() && hidden_from_user(files).empty() && files.withheld_variables.empty()))
    return;
  for (const Preset& preset : all_presets()) {
    if (preset.name.ends_with(":read") && contains(settings.presets, split(preset.name, ":")[0]))
      tell_user(
          fmt::format("if a host wanted your token, --preset {} sends it without showing it", preset.name));
  }
}

int run(const Arguments& arguments) {
  Settings settings = arguments.settings();
  if (!arguments.operands.empty()) settings.command = arguments.operands;
  add_preset_settings(settings);
  if (!settings.quiet) mention_earlier_changes();
  const record::RunRecord record = run_workload(settings);
  if (!settings.quiet) {
    if (record.state == record::State::failed && !record.error && record.files) {
      explain_confinement(*record.files);
      suggest_read_presets(settings, *record.files);
    }
    if (record.exit_code == 128 + SIGSYS && settings.executor == ExecutorKind::host &&
        settings.network != NetworkMode::proxy)
      tell_user(
          "the command was killed for a system call that the sandbox cannot check, as a 32-bit program "
          "makes; run it with --vm");
    summarize_denials(record);
  }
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
