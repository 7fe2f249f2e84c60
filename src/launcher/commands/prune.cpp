#include "commands.hpp"
#include "pvisor/base/error.hpp"
#include "pvisor/launcher/cli/output.hpp"
#include "pvisor/launcher/files/finished.hpp"
#include "pvisor/launcher/held/caches.hpp"
#include "pvisor/os/console.hpp"
#include "pvisor/os/places.hpp"

namespace pvisor::launcher {
namespace {

int prune_caches(const Arguments& arguments) {
  if (arguments.has("keep") || arguments.has("older-than") || arguments.has("discard"))
    throw failure("--caches removes no runs").with_remedy("prune those with a command of their own");
  const Path ours = held::caches_for(current_project());
  const bool dry_run = arguments.has("dry-run");
  std::uint64_t size = 0;
  for (const Path& folder : held::all_caches()) {
    const held::ProjectCaches caches(folder);
    if (!arguments.has("all") && folder != ours && tree::stamp_of(caches.project())) continue;
    const std::uint64_t its_size = tree::size_on_disk(tree::open_folder(folder));
    if (caches.remove(dry_run)) {
      size += its_size;
    } else {
      tell_user(fmt::format("spared the caches of {}, which a run is using", caches.project().native()));
    }
  }
  return print(fmt::format("{} {} of caches\n", dry_run ? "Would remove" : "Removed", format_bytes(size)));
}

/// False if a command has them.
bool drop_held(const Path& folder, bool dry_run) {
  const Fd lock = held::try_lock(folder);
  if (lock && !dry_run) held::remove_run_folder(folder);
  return bool(lock);
}

int prune(const Arguments& arguments) {
  if (arguments.has("caches")) return prune_caches(arguments);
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
  std::size_t spared = 0;
  std::map<std::string, Path> holders;
  for (const held::RunFolder& folder : settle_killed_runs()) holders[folder.run_id] = folder.path;
  for (const record::RunFolder& folder : record::Store(places::runs()).all()) {
    if (place++ < *keep || folder.started_at_unix_ms() > cutoff) continue;
    const auto holder = holders.find(folder.id());
    if (holder != holders.end() && !(arguments.has("discard") && drop_held(holder->second, dry_run))) {
      ++spared;
    } else if (folder.remove_if_finished(dry_run)) {
      ++removed;
    }
  }
  if (spared > 0)
    tell_user(fmt::format("spared {} with held changes; see `pvisor diff RUN`, or add --discard",
                          count_of(spared, "run")));
  return print(fmt::format("{} {} of {} runs\n", dry_run ? "Would remove" : "Removed", removed, place));
}

}  // namespace

Command prune_command() {
  return {
      .name = "prune",
      .summary = "Remove the records of finished runs, by default those over 30 days old",
      .example = "pvisor prune --older-than 7d --keep 100",
      .own_flags =
          {{"older-than", "DURATION", "Only runs that started longer ago than this"},
           {"keep", "N", "Spare the newest N runs"},
           {"all", "", "Every finished run"},
           {"discard", "", "Also runs with held changes, which are then lost"},
           {"caches", "",
            "No runs, but the caches of this project and of those that are gone; with --all, of every one"},
           {"dry-run", "", "Count them, and remove nothing"}},
      .run = prune};
}

}  // namespace pvisor::launcher
