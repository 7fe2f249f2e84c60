#include "commands.hpp"
#include "pvisor/base/error.hpp"
#include "pvisor/launcher/cli/output.hpp"
#include "pvisor/os/places.hpp"

namespace pvisor::launcher {
namespace {

int prune(const Arguments& arguments) {
  const auto keep_text = arguments.last("keep");
  const auto keep = parse_number(trim(keep_text.value_or("0")));
  if (!keep)
    throw failure("--keep: '{}' is not a number of runs", *keep_text).with_remedy("write one such as 100");
  const auto age_text = arguments.last("older-than");
  if (arguments.has("all") && (keep_text || age_text))
    throw failure("--all removes every finished run").with_remedy("leave it out to keep some");
  Duration age = keep_text || arguments.has("all") ? Duration::zero() : std::chrono::days(30);
  if (age_text) age = at_place("--older-than", [&] { return parse_duration(*age_text); });

  const std::int64_t cutoff = unix_ms() - std::chrono::duration_cast<std::chrono::milliseconds>(age).count();
  const bool dry_run = arguments.has("dry-run");
  std::size_t place = 0;
  std::size_t removed = 0;
  for (const record::RunFolder& folder : record::Store(places::runs()).all()) {
    if (place++ < *keep || folder.started_at_unix_ms() > cutoff) continue;
    removed += folder.remove_if_finished(dry_run) ? 1 : 0;
  }
  return print(fmt::format("{} {} of {} runs\n", dry_run ? "Would remove" : "Removed", removed, place));
}

}  // namespace

Command prune_command() {
  return {.name = "prune",
          .summary = "Remove the records of finished runs, by default those over 30 days old",
          .example = "pvisor prune --older-than 7d --keep 100",
          .own_flags = {{"older-than", "DURATION", "Only runs that started longer ago than this"},
                        {"keep", "N", "Spare the newest N runs"},
                        {"all", "", "Every finished run"},
                        {"dry-run", "", "Count them, and remove nothing"}},
          .run = prune};
}

}  // namespace pvisor::launcher
