#include "pvisor/launcher/config/file_lists.hpp"

#include <fnmatch.h>
#include <pwd.h>
#include <unistd.h>

#include "pvisor/launcher/config/document.hpp"
#include "pvisor/os/places.hpp"
#include "pvisor/tree/tree.hpp"

namespace pvisor::launcher {
namespace {

Document list_file(const char* name) {
  const Path file = places::installed("share/pvisor/files") / name;
  return {file, read_file(file, Document::largest)};
}

FileLists read_file_lists() {
  FileLists lists;
  const auto read = [](const Document& document,
                       std::initializer_list<std::pair<const char*, Strings*>> keys) {
    for (const auto& [key, list] : keys) *list = document.texts(document.root(), key);
  };
  const auto table_in = [](const Document& document, const char* key) -> const toml::table& {
    const toml::table* table = document.root()[key].as_table();
    if (table == nullptr)
      throw failure("{}: [{}] is missing", document.place(document.root()), key)
          .with_remedy("install pvisor again");
    return *table;
  };
  const Document places = list_file("places.toml");
  read(places, {{"temporary", &lists.temporary},
                {"outputs", &lists.outputs},
                {"scratch", &lists.scratch},
                {"environments", &lists.environments}});
  for (const auto& [variable, path] : table_in(places, "moved_by"))
    lists.moved_by.emplace(variable, places.text(path, variable));
  read(list_file("secrets.toml"), {{"variables", &lists.secret_variables},
                                   {"harmless_variables", &lists.harmless_variables},
                                   {"paths", &lists.secrets},
                                   {"mixed", &lists.mixed},
                                   {"keys", &lists.secret_keys},
                                   {"copy_variables", &lists.copy_variables}});
  const Document caches = list_file("caches.toml");
  read(caches, {{"paths", &lists.caches}, {"not_caches", &lists.not_caches}});
  const toml::table& redirected = table_in(caches, "redirected");
  for (const auto& entry : redirected)
    lists.redirected.emplace(entry.first, caches.texts(redirected, entry.first));
  read(list_file("run-later.toml"), {{"in_project", &lists.in_project},
                                     {"in_project_except", &lists.in_project_except},
                                     {"in_git_folder", &lists.in_git_folder},
                                     {"safe_git_keys", &lists.safe_git_keys},
                                     {"startup", &lists.startup}});
  return lists;
}

void add_from_variable(const std::string& variable, std::string_view rest, std::vector<Path>& paths) {
  const std::string value = places::variable(variable.c_str()).value_or("");
  for (const std::string_view piece : split(value, ":")) {
    const Path path = std::filesystem::absolute(std::string(piece).append(rest)).lexically_normal();
    // A relative piece is more often a word than a path: "production" in $ENV, "FILE" in $KRB5CCNAME.
    if (piece.starts_with('/') || access(path.c_str(), F_OK) == 0)
      paths.push_back(path.has_filename() ? path : path.parent_path());
  }
}

/// ssh and Java go by the account's home, whatever $HOME says. Empty if they agree.
std::string other_home() {
  const passwd* user = getpwuid(getuid());
  std::error_code unknown;
  const bool differs = user != nullptr && access(user->pw_dir, X_OK) == 0 &&
                       !std::filesystem::equivalent(user->pw_dir, places::home(), unknown);
  return differs && user->pw_dir != std::string_view("/") ? user->pw_dir : "";
}

}  // namespace

std::vector<Path> FileLists::expand(const Strings& listed) const {
  const std::string home = places::home();
  static const std::string accounts_home = other_home();
  std::vector<Path> paths;
  for (const std::string& path : listed) {
    const std::size_t slash = std::min(path.find('/'), path.size());
    if (path.starts_with('$')) {
      add_from_variable(path.substr(1, slash - 1), path.substr(slash), paths);
    } else if (const std::size_t user = path.find("$UID"); user != std::string::npos) {
      paths.emplace_back(std::string(path).replace(user, 4, std::to_string(getuid())));
    } else {
      if (path.starts_with('~') && !accounts_home.empty())
        paths.emplace_back(accounts_home + path.substr(slash));
      paths.emplace_back(path.starts_with('~') ? home + path.substr(slash) : path);
    }
    for (const auto& [variable, usual] : moved_by) {
      if (is_within(path, usual)) add_from_variable(variable, path.substr(usual.size()), paths);
    }
  }
  return paths;
}

const FileLists& file_lists() {
  static const FileLists lists = read_file_lists();
  return lists;
}

bool matches_any(const Strings& patterns, const std::string& text) {
  return std::ranges::any_of(patterns, [&](const std::string& pattern) {
    return fnmatch(pattern.c_str(), text.c_str(), FNM_CASEFOLD) == 0;
  });
}

}  // namespace pvisor::launcher
