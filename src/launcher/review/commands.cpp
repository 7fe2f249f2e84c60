#include "pvisor/launcher/review/commands.hpp"

#include <boost/range/adaptor/reversed.hpp>

#include "pvisor/base/json.hpp"
#include "pvisor/launcher/cli/file_advice.hpp"
#include "pvisor/launcher/cli/output.hpp"
#include "pvisor/launcher/files/finished.hpp"
#include "pvisor/launcher/guard/guard.hpp"
#include "pvisor/launcher/guard/marking.hpp"
#include "pvisor/launcher/held/apply.hpp"
#include "pvisor/os/console.hpp"
#include "pvisor/os/places.hpp"
#include "pvisor/os/process.hpp"

namespace pvisor::launcher {
namespace {

using held::Change;
using held::Standing;
using Chosen = std::vector<const Change*>;

struct LockedRun {
  held::RunFolder folder;
  Fd lock;
};

/// The run that is named, or else this project's newest that holds changes.
std::optional<LockedRun> find_holder(const Arguments& arguments) {
  if (arguments.before_dashes > 1)
    throw failure("there is one RUN at most").with_remedy("put `--` before the paths");
  const bool is_named = arguments.before_dashes == 1;
  if (is_named && arguments.operands[0] != "last" &&
      arguments.operands[0].find_first_not_of("0123456789- ") != std::string::npos)
    throw failure("'{}' is not a run", arguments.operands[0]).with_remedy("put `--` before a path");
  const std::string wanted = is_named ? arguments.run().id() : held::key_of(current_project());
  for (const held::RunFolder& folder : is_named ? held::run_folders() : settle_killed_runs()) {
    if ((is_named ? folder.run_id : folder.project_key) != wanted) continue;
    Fd lock = held::try_lock(folder.path);
    if (!lock)
      throw failure("run {} is still going, or another command has its changes", folder.run_id)
          .with_remedy("wait for it to end");
    return LockedRun{folder, std::move(lock)};
  }
  tell_user(is_named ? fmt::format("run {} holds no changes", wanted)
                     : "no run of this project holds changes");
  return std::nullopt;
}

/// The last name is not followed, since the change may be to a link.
std::vector<Path> paths_in(const Arguments& arguments, const held::Changes& changes) {
  std::vector<Path> paths;
  for (const std::string& text : std::span(arguments.operands).subspan(arguments.before_dashes)) {
    Path path = (text.starts_with("~/") ? places::home() / text.substr(2) : std::filesystem::absolute(text))
                    .lexically_normal();
    if (!path.has_filename()) path = path.parent_path();
    std::error_code unknown;
    for (const Path& reading :
         {path, std::filesystem::weakly_canonical(path.parent_path(), unknown) / path.filename(),
          std::filesystem::weakly_canonical(path, unknown)}) {
      if (std::ranges::none_of(changes.list,
                               [&](const Change& change) { return is_within(change.path, reading); }))
        continue;
      path = reading;
      break;
    }
    paths.push_back(path);
  }
  return paths;
}

std::string_view type_of(const Change& change) {
  if (S_ISLNK(change.mode)) return "link";
  return change.is_folder() ? "folder" : (S_ISFIFO(change.mode) ? "fifo" : "file");
}

int list_changes(const held::Changes& changes, const Chosen& chosen, const std::string& run_id,
                 bool as_json) {
  const std::vector<Standing> standings = held::examine(changes, chosen);
  const Chosen named = held::worth_naming(chosen);
  Json list = Json::array();
  std::string text;
  std::map<Change::Kind, std::size_t> counts;
  for (std::size_t i = 0; i < chosen.size(); ++i) {
    const Change& change = *chosen[i];
    if (standings[i] == Standing::applied) continue;
    if (as_json) {
      list.push_back({{"path", change.path},
                      {"change", change.kind},
                      {"type", type_of(change)},
                      {"mode", fmt::format("{:o}", change.mode & 01777)},
                      {"runs_later", change.runs_later},
                      {"standing", standings[i]}});
    } else if (std::ranges::binary_search(named, &change)) {
      ++counts[change.kind];
      text +=
          fmt::format("{:10}{}{}{}\n", name_of(change.kind), printable(changes.display(change)),
                      change.runs_later ? "  (runs later)" : "",
                      standings[i] == Standing::ready ? "" : fmt::format("  ({})", explain(standings[i])));
    }
  }
  if (as_json)
    return print(to_text({{"run_id", run_id}, {"project", changes.project}, {"changes", list}}, 2) + "\n");
  return print(text + fmt::format("{} added, {} modified, {} removed\n", counts[Change::Kind::added],
                                  counts[Change::Kind::modified], counts[Change::Kind::removed]));
}

int diff(const Arguments& arguments) {
  auto run = find_holder(arguments);
  const auto changes = run ? changes_in(run->folder) : std::nullopt;
  if (!changes)
    return arguments.has("json")
               ? print(to_text({{"run_id", nullptr}, {"project", nullptr}, {"changes", Json::array()}}, 2) +
                       "\n")
               : 0;
  run->lock.reset();  // A pager may stay open for long.
  const std::vector<Path> paths = paths_in(arguments, *changes);
  const Chosen chosen = held::select(*changes, paths);
  if (arguments.has("json") || arguments.has("stat"))
    return list_changes(*changes, chosen, run->folder.run_id, arguments.has("json"));
  Strings command{places::installed("lib/pvisor/write-patch"), changes->folder};
  command.insert(command.end(), paths.begin(), paths.end());
  return execute(command, {});
}

/// Takes out of `chosen`, and returns, what runs later and was not named. A folder names the files in it only
/// if all that could be in it runs later.
Chosen leave_unnamed(Chosen& chosen, const std::vector<Path>& paths) {
  const auto names = [](const Path& path, const Change& change) {
    return change.path == path.native() || (is_within(change.path, path) && is_folder_that_runs_later(path));
  };
  Chosen left;
  Chosen kept;
  // Backwards, so that a folder is met after what it holds.
  for (const Change* change : boost::adaptors::reverse(chosen)) {
    const bool makes_way =
        !kept.empty() && is_within(kept.back()->path, change->path) &&
        kept.back()->kind != Change::Kind::removed &&
        change->kind == (change->is_folder() ? Change::Kind::added : Change::Kind::removed);
    const bool must_stay = change->kind == Change::Kind::removed && !left.empty() &&
                           left.back()->kind == Change::Kind::removed &&
                           is_within(left.back()->path, change->path);
    const bool is_left =
        must_stay || (change->runs_later && !makes_way &&
                      std::ranges::none_of(paths, [&](const Path& path) { return names(path, *change); }));
    (is_left ? left : kept).push_back(change);
  }
  chosen.assign(kept.rbegin(), kept.rend());
  return {left.rbegin(), left.rend()};
}

/// Their guards would otherwise take these for their own workloads' work, and hold them again.
void tell_live_runs(const held::Changes& changes, const Chosen& chosen,
                    const std::vector<Standing>& standings) {
  for (const held::RunFolder& other : held::run_folders()) {
    if (other.path == changes.folder || !tree::stamp_of(other.path / "state")) continue;
    for (std::size_t i = 0; i < chosen.size(); ++i) {
      const Change& change = *chosen[i];
      if (change.runs_later && !change.is_folder() && change.kind != Change::Kind::removed &&
          standings[i] != Standing::applied)
        approve(other.path, changes.source_of(change), change.path);
    }
  }
}

int apply_changes(const Arguments& arguments) {
  const auto run = find_holder(arguments);
  auto changes = run ? changes_in(run->folder) : std::nullopt;
  if (!changes) return 0;
  const std::vector<Path> paths = paths_in(arguments, *changes);
  Chosen chosen = held::select(*changes, paths);
  const Chosen left = held::worth_naming(leave_unnamed(chosen, paths));
  const std::vector<Standing> standings = held::examine(*changes, chosen);
  bool has_conflict = false;
  for (std::size_t i = 0; i < chosen.size() && !arguments.has("force"); ++i) {
    if (explain(standings[i]).empty()) continue;
    tell_user(fmt::format("{} {}", changes->display(*chosen[i]), explain(standings[i])));
    has_conflict = true;
  }
  if (has_conflict) {
    tell_user("nothing was applied; name other paths after `--`, or overwrite these with --force");
    return 1;
  }
  try {
    tell_live_runs(*changes, chosen, standings);
    held::apply(*changes, chosen, standings);
  } catch (const Error& error) {
    throw error.with_remedy("the rest is still held, and `pvisor apply` goes on from here");
  }
  const std::size_t count = held::worth_naming(chosen).size();
  Strings unnamed;
  for (const Change* change : left) unnamed.push_back(changes->display(*change));
  std::vector<Change> rest;
  for (const Change& change : changes->list) {
    if (!std::ranges::binary_search(chosen, &change)) rest.push_back(change);
  }
  changes->list = std::move(rest);
  if (changes->list.empty()) held::remove_run_folder(changes->folder);
  if (!changes->list.empty()) changes->save();
  if (!unnamed.empty())
    tell_user(
        fmt::format("still held, since they run later: {}; read them with `pvisor diff`, and name them after "
                    "`pvisor apply --`",
                    first_few(unnamed)));
  return print(fmt::format("Applied {} of run {}\n", count_of(count, "change"), run->folder.run_id));
}

int discard(const Arguments& arguments) {
  Arguments named = arguments;
  named.before_dashes = named.operands.size();
  const auto run = find_holder(named);
  if (!run) return 0;
  held::remove_run_folder(run->folder.path);
  return print(fmt::format("Discarded the changes of run {}\n", run->folder.run_id));
}

}  // namespace

Command diff_command() {
  return {.name = "diff",
          .operands = "[RUN] [-- PATH...]",
          .summary = "Show a run's held changes as a patch, by default the project's newest",
          .example = "pvisor diff --stat",
          .own_flags = {{"stat", "", "List the paths, without their content"}, json_flag},
          .most_operands = SIZE_MAX,
          .run = diff};
}

Command apply_command() {
  return {.name = "apply",
          .operands = "[RUN] [-- PATH...]",
          .summary = "Let a run's held changes through; a file that runs later only if it is named",
          .example = "pvisor apply -- src .mcp.json",
          .own_flags = {{"force", "", "Also overwrite what has changed outside since the run began"}},
          .most_operands = SIZE_MAX,
          .run = apply_changes};
}

Command discard_command() {
  return {.name = "discard",
          .operands = "[RUN]",
          .summary = "Drop a run's held changes",
          .example = "pvisor discard",
          .most_operands = 1,
          .run = discard};
}

}  // namespace pvisor::launcher
