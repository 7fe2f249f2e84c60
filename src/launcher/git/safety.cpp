#include "pvisor/launcher/git/safety.hpp"

#include "pvisor/launcher/config/file_lists.hpp"
#include "pvisor/tree/tree.hpp"

namespace pvisor::launcher::git {
namespace {

bool is_safe(const Path& file, const ConfigEntry& entry, const IsChecked& is_checked) {
  if (entry.key == "core.worktree") return is_checked(target_of(file, entry.value));
  if (!matches_any(file_lists().safe_git_keys, entry.key)) return false;
  if (!entry.key.starts_with("remote.") && !entry.key.starts_with("submodule.") &&
      !entry.key.ends_with("remote"))
    return true;
  const std::string_view value = entry.value;
  const std::size_t colon = value.find(':');
  const std::string_view after = value.substr(std::min(colon, value.size()));
  const bool names_helper =
      (after.starts_with("::") && !value.starts_with('[')) ||
      (after.starts_with("://") &&
       !contains(spellings("http", "https", "ssh", "git", "file", "git+ssh"), value.substr(0, colon)));
  return !names_helper && !value.starts_with('!') &&
         !(value.starts_with('-') && !entry.key.ends_with(".tagopt"));
}

}  // namespace

bool is_git_folder(const std::string& path, const std::function<bool(const char*)>& has) {
  if (path.ends_with("/.git") || (path.find("/.git/modules/") != std::string::npos && has("config")))
    return true;
  return has("HEAD") && ((has("objects") && has("refs")) || has("commondir"));
}

std::vector<ConfigEntry> unsafe_entries(const Path& file, std::string_view text,
                                        const std::vector<ConfigEntry>& known, const IsChecked& is_checked) {
  std::vector<ConfigEntry> entries = parse_config(text);
  std::erase_if(entries, [&](const ConfigEntry& entry) {
    return is_safe(file, entry, is_checked) || contains(known, entry);
  });
  return entries;
}

bool is_harmless_file(const Path& file, const std::function<std::string()>& content,
                      const IsChecked& is_checked) {
  if (file.parent_path().filename() == "hooks") return file.extension() == ".sample";
  if (file.filename() == ".git") return is_checked(target_of(file, content()));
  const Path worktrees = file.parent_path().parent_path();
  return file.filename() == "commondir" && worktrees.filename() == "worktrees" &&
         target_of(file, content()) == worktrees.parent_path();
}

}  // namespace pvisor::launcher::git
