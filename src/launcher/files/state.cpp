#include "state.hpp"

#include "pvisor/base/json.hpp"
#include "pvisor/launcher/guard/marking.hpp"
#include "pvisor/launcher/held/caches.hpp"
#include "pvisor/launcher/held/store.hpp"

namespace pvisor::tree {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Stamp, mode, inode, size, modified_ns, changed_ns)
}

namespace pvisor::launcher {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SavedFile, stamp, content, copy)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Baseline, started_ns, project_folders, watched, exempt, repositories,
                                   git_links, files, has_walked, boundary)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SignInFile, file, account, tokens, state, forgotten)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SignIn, preset, keys, real, copy, at_start, written_back)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FileState, project, run_later, secrets, baseline, sign_ins, temporary)

namespace {

constexpr int state_format = 1;
/// The state is renamed once the real files have been dealt with. That must not be done twice, since the user
/// may have changed them since, and a rename needs no room on the disk.
constexpr const char* unchecked = "state";
constexpr const char* checked = "state.checked";

template <typename Step>
void attempt(Strings& failures, Step step) try {
  step();
} catch (const std::runtime_error& error) {
  failures.emplace_back(error.what());
}

void mark_hidden(held::Changes& changes, const std::vector<Path>& secrets) {
  const auto is_secret = [&](const held::Change& change) {
    return std::ranges::any_of(secrets, [&](const Path& secret) { return is_within(change.path, secret); });
  };
  // The workload made a folder where it saw none, and did not mean to change the mode of the one that is
  // there.
  std::erase_if(changes.list, [&](const held::Change& change) {
    return change.is_folder() && change.kind == held::Change::Kind::modified && is_secret(change);
  });
  for (held::Change& change : changes.list) change.was_hidden = change.before && is_secret(change);
}

}  // namespace

void FileState::save(const Path& folder) const {
  Json json = *this;
  json["format"] = state_format;
  json["overlays"] = Json::array();
  json["rules"] = plan.rules;
  for (const control::Overlay& overlay : plan.overlays)
    json["overlays"].push_back(Json::array({overlay.root, overlay.upper.filename()}));
  std::string bytes;
  Json::to_cbor(json, bytes);
  replace_file(folder / unchecked, bytes);
}

std::optional<FileState> FileState::load(const Path& folder) {
  const Path file = folder / (tree::stamp_of(folder / checked) ? checked : unchecked);
  if (!tree::stamp_of(file)) return std::nullopt;
  try {
    const Json json = Json::from_cbor(read_file(file));
    if (const int format = json.at("format"); format > state_format)
      throw failure("{} has format {}", file.native(), format).with_remedy("upgrade pvisor to read it");
    auto state = json.get<FileState>();
    json.at("rules").get_to(state.plan.rules);
    for (const Json& overlay : json.at("overlays"))
      state.plan.overlays.push_back(
          {.root = overlay.at(0).get<Path>(), .upper = folder / overlay.at(1).get<Path>()});
    return state;
  } catch (const Json::exception& error) {
    throw failure("{} is damaged: {}", file.native(), error.what())
        .with_remedy("the held files are still in the folders beside it");
  }
}

Settled settle(FileState& state, const Path& folder) {
  Settled settled{{folder, state.project}};
  Strings& failures = settled.failures;
  held::Changes& changes = settled.changes;
  if (!tree::stamp_of(folder / checked)) {
    Guard guard(state.baseline, state.plan, folder);
    guard.check_last();
    failures.assign(guard.failures.begin(), guard.failures.end());
    attempt(failures, [&] { SignInKeeper(state.sign_ins).finish(folder / "merged"); });
    rename((folder / unchecked).c_str(), (folder / checked).c_str());
  }
  attempt(failures, [&] {
    if (!state.temporary.empty()) tree::remove(AT_FDCWD, state.temporary);
    held::ProjectCaches(held::caches_for(state.project))
        .add_generation(state.plan, folder / "cached", state.project);
  });

  for (const control::Overlay& overlay : state.plan.overlays)
    changes.trees.push_back({overlay.root, overlay.upper.filename()});
  changes.trees.push_back({"/", "merged", true});
  changes.trees.push_back({"/", "moved", true});
  find_changes(changes, state.baseline.started_ns);
  // What could not be kept for want of room is still no change of the user's files.
  std::erase_if(changes.list, [&](const held::Change& change) {
    return !failures.empty() && state.plan.access_at(change.path) == control::FileAccess::cached;
  });
  mark_hidden(changes, state.secrets);
  for (held::Change& change : changes.list) change.runs_later = change.tree + 1 == changes.trees.size();
  mark_run_later(changes, state.run_later);

  attempt(failures, [&] {
    if (changes.list.empty()) return held::remove_run_folder(folder);
    for (const char* spent : {"work", "own", "keys", "saved", "approved"})
      tree::remove(AT_FDCWD, folder / spent);
    changes.save();
    tree::remove(AT_FDCWD, folder / checked);
  });
  return settled;
}

}  // namespace pvisor::launcher
