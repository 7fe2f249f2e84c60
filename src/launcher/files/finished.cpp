#include "pvisor/launcher/files/finished.hpp"

#include "pvisor/base/error.hpp"
#include "pvisor/launcher/git/project.hpp"
#include "pvisor/os/console.hpp"
#include "pvisor/os/places.hpp"
#include "state.hpp"

namespace pvisor::launcher {

Path current_project() {
  const Path workspace = places::current();
  const auto project = git::find_project(workspace, std::filesystem::weakly_canonical(places::home()));
  return project ? project->root : workspace;
}

std::optional<held::Changes> changes_in(const held::RunFolder& folder) {
  if (auto saved = held::Changes::load(folder.path)) return saved;
  auto state = FileState::load(folder.path);
  if (!state) {
    tree::remove(AT_FDCWD, folder.path);  // Its launcher was killed as it started.
    return std::nullopt;
  }
  Settled settled = settle(*state, folder.path);
  for (const std::string& failure : settled.failures) tell_user(failure);
  return settled.changes.list.empty() ? std::nullopt : std::optional(std::move(settled.changes));
}

std::vector<held::RunFolder> settle_killed_runs() {
  std::vector<held::RunFolder> folders = held::run_folders();
  std::erase_if(folders, [](const held::RunFolder& folder) {
    if (tree::stamp_of(folder.path / "changes")) return false;
    // Before it has a state, its launcher may not have locked it yet.
    const bool is_young = !tree::stamp_of(folder.path / "state") &&
                          !tree::stamp_of(folder.path / "state.checked") &&
                          tree::now_ns() - tree::stamp_of(folder.path).modified_ns < 60'000'000'000;
    const Fd lock = is_young ? Fd() : held::try_lock(folder.path);
    try {
      const auto changes = lock ? changes_in(folder) : std::nullopt;
      if (changes) announce_held(*changes, folder.run_id);
      return !changes;
    } catch (const Error& error) {
      tell_user(fmt::format("run {}: {}", folder.run_id, error.what()));
      return false;
    }
  });
  return folders;
}

void announce_held(const held::Changes& changes, std::string_view run_id) {
  constexpr std::size_t most_named = 5;
  std::vector<const held::Change*> named = held::worth_naming(held::select(changes, {}));
  const auto others =
      std::stable_partition(named.begin(), named.end(), std::mem_fn(&held::Change::runs_later));
  const auto later = static_cast<std::size_t>(others - named.begin());
  Strings paths;
  for (const held::Change* change : std::span(named).first(std::min(named.size(), most_named)))
    paths.push_back(changes.display(*change));
  if (named.size() > most_named) paths.push_back(fmt::format("and {} more", named.size() - most_named));
  tell_user(fmt::format("held {}: {}", count_of(named.size(), "change"), join(paths, ", ")));
  tell_user(fmt::format("see them with `pvisor diff {0}`, and let them through with `pvisor apply {0}`{1}",
                        run_id, later == 0 ? "" : ", where a file that runs later must be named after `--`"));
}

}  // namespace pvisor::launcher
