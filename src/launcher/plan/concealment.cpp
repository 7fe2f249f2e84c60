#include <unistd.h>

#include "planner.hpp"
#include "pvisor/launcher/plan/secrets.hpp"

namespace pvisor::launcher {

void FilePlanner::add_secrets() {
  shown_ = writable_;
  shown_.insert(project_folders_.begin(), project_folders_.end());
  shown_.insert(request_.workspace);
  for (const auto& [path, must_exist] : settings_.reveal) {
    if (must_exist) require_usable("--reveal", path);
    revealed_.push_back(resolve_to_open_up("--reveal", path));
    // The keys in ~/.ssh may be links to another place.
    for (const Path& inner : resolve(path).stamp.is_folder() && path.filename() == ".ssh"
                                 ? expand_glob(path / "*")
                                 : std::vector<Path>())
      revealed_.emplace_back(resolve(inner).path);
  }
  for (const Preset& preset : request_.presets) {
    for (const SignInFile& sign_in : preset.sign_in)
      revealed_.emplace_back(resolve(place_of(preset, sign_in)).path);
  }
  shown_.insert(revealed_.begin(), revealed_.end());
  for (const Path& path : lists_.expand(lists_.secrets)) conceal(path);
  for (const Path& folder : lists_.expand({"~/.ssh"})) {
    for (const Path& path : find_ssh_keys(folder)) conceal(path);
  }
  if (request_.project && std::ranges::any_of(request_.presets, &Preset::hides_env_files)) {
    for (const auto& [path, tracked] : find_env_files(*request_.project)) conceal_env_file(path, tracked);
  }
  for (const Path& path : lists_.expand(lists_.mixed)) strip_tokens(path);
  // A disk shows every file on it.
  for (const tree::Entry& entry : tree::list(tree::open_folder("/dev"))) {
    const Path path = "/dev/" + entry.name;
    if (entry.type == DT_BLK && renderer_.view == View::all && !writable_.contains(path) &&
        access(path.c_str(), R_OK) == 0)
      plan_.rules[path] = hidden;
  }
}

void FilePlanner::add_secret_sources() {
  for (const SecretSetting& setting : settings_.secrets) {
    if (!setting.from_file || !S_ISREG(resolve(*setting.from_file).stamp.mode) || renderer_.is_cooperative)
      continue;
    const Path real = resolve(*setting.from_file).path;
    if (!renderer_.has_mounts() && (mode_ == FileMode::open || is_beyond_landlock(real))) {
      throw failure("the workload could read {}, the source of {}, since {}", real.native(),
                    setting.secret.name, renderer_.limit)
          .with_remedy("keep it outside the project, and leave out --files open");
    }
    if (!is_masked(real)) restrict_to(real, hidden, *setting.from_file);
    plan_.replaced.erase(real);
    plan_.covered_files.erase(real);
  }
  if (request_.trust_folder.empty()) return;
  const Path folder = std::filesystem::canonical(request_.trust_folder);
  plan_.rules[folder] = read_only;
  if (renderer_.view == View::shared_only) out_.shared.push_back(folder);
}

bool FilePlanner::stays_visible(PathText real) const {
  const FileAccess access = plan_.access_at(real);
  return access == hidden || access == scratch || access == devices || !is_seen(real) ||
         shown_.contains(real) || lies_in_any(real, revealed_) || is_masked(real);
}

bool FilePlanner::is_masked(PathText real) const {
  for (; real.size() > 1; real = real.substr(0, real.rfind('/'))) {
    if (plan_.masked.contains(real)) return true;
  }
  return false;
}

void FilePlanner::conceal(const Path& path) {
  const auto& found = resolve(path);
  const std::string& nearest = found.stamp ? found.path : found.first_missing;
  if (plan_.masked.contains(nearest) || stays_visible(nearest) || is_within(nearest, "/proc")) return;
  const Path real = nearest;
  const bool has_shown_below =
      std::ranges::any_of(shown_, [&](const Path& shown) { return is_within(shown, real); });
  if (!found.stamp) {
    // Should it be made outside during the run.
    if (found.is_absent && is_overlaid(plan_.access_at(real)) && !has_shown_below &&
        !lies_in_any(real, project_folders_))
      plan_.masked.insert(real);
  } else if (has_shown_below) {
    for (const tree::Entry& entry : tree::list(tree::open_folder(real))) {
      if (entry.type != DT_LNK) conceal(real / entry.name);
    }
  } else if (is_beyond_landlock(real)) {
    out_.record.gaps["secret_in_project"] +=
        fmt::format("{} lies in the project, and can be read. ", real.native());
  } else {
    for (const auto& rule : plan_.rules_below(real)) plan_.rules.erase(rule.first);
    out_.secrets.push_back(real);
    if (is_overlaid(plan_.access_at(real)) && !roots_.contains(real) && !plan_.covered_files.contains(real) &&
        is_overlaid(plan_.access_at(real.parent_path()))) {
      plan_.masked.insert(real);
    } else {
      plan_.covered_files.erase(real);
      restrict_to(real, hidden, path);
    }
  }
}

/// Git would fail on a tracked file that it can't read.
void FilePlanner::conceal_env_file(const Path& path, const std::optional<std::string>& tracked) {
  const Path real = resolve(path).path;
  if (tracked && (stays_visible(real) || *tracked == read_small_file(real))) return;
  if (!tracked || !show_instead(path, *tracked)) conceal(path);
}

void FilePlanner::strip_tokens(const Path& path) {
  const Path real = resolve(path).path;
  if (!S_ISREG(resolve(path).stamp.mode) || stays_visible(real) || plan_.replaced.contains(real)) return;
  const std::string content = read_small_file(real, 16 << 20);
  std::string stripped = without_secrets(path, content);
  if (content.empty() && resolve(path).stamp.size > 0) return conceal(path);  // It is too large to read.
  if (stripped == content) return;
  if (show_instead(path, stripped)) return;
  out_.copies[path] = std::move(stripped);
  conceal(path);
}

bool FilePlanner::show_instead(const Path& path, const std::string& content) {
  if (renderer_.tool == Tool::landlock || renderer_.view == View::shared_only) return false;
  const Path real = resolve(path).path;
  out_.secrets.push_back(real);
  out_.record.without_tokens.push_back(real);
  plan_.replaced[real] = content;
  guarded_.push_back(path);
  return true;
}

}  // namespace pvisor::launcher
