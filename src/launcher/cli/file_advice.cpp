#include "pvisor/launcher/cli/file_advice.hpp"

#include <unistd.h>

#include "pvisor/launcher/config/file_lists.hpp"
#include "pvisor/os/console.hpp"
#include "pvisor/os/places.hpp"
#include "pvisor/tree/tree.hpp"

namespace pvisor::launcher {
namespace {

std::string real_path(const Path& path) {
  std::error_code unknown;
  return std::filesystem::weakly_canonical(path, unknown);
}

std::size_t longest_match(const Strings& paths, const std::string& path) {
  std::size_t longest = 0;
  for (const std::string& folder : paths)
    longest = std::max(longest, is_within(path, folder) ? folder.size() : 0);
  return longest;
}

}  // namespace

std::string abbreviate(const std::string& path) {
  static const std::string home = real_path(places::home());
  return home != "/" && is_within(path, home) ? "~" + path.substr(home.size()) : path;
}

std::string first_few(const Strings& names) {
  constexpr std::size_t most = 6;
  Strings shown;
  for (const std::string& name : std::span(names).first(std::min(names.size(), most)))
    shown.push_back(abbreviate(name));
  return join(shown, ", ") + (names.size() > most ? fmt::format(" and {} more", names.size() - most) : "");
}

Strings hidden_from_user(const record::Files& files) {
  Strings own{real_path(places::runs()), real_path(places::cache())};
  if (const auto socket = places::control_socket())
    own.insert(own.end(), {real_path(socket->parent_path()), real_path(socket->parent_path().parent_path())});
  Strings hidden = files.hidden;
  std::erase_if(hidden,
                [&](const std::string& path) { return contains(own, path) || path.starts_with("/dev/"); });
  // A history is rarely why a program fails.
  std::stable_partition(hidden.begin(), hidden.end(),
                        [](const std::string& path) { return !path.ends_with("history"); });
  return hidden;
}

void explain_confinement(const record::Files& files) {
  if (files.mode == record::FileMode::open) return;
  const auto say = [](const Strings& names, std::string_view what, std::string_view flag) {
    if (!names.empty())
      tell_user(fmt::format("{}: {}; if it needs one, add {}", what, first_few(names), flag));
  };
  say(files.withheld_variables, "withheld from the command", "--pass-env NAME");
  Strings hidden = files.without_tokens;
  for (std::string& path : hidden) path = "the tokens in " + abbreviate(path);
  for (std::string& path : hidden_from_user(files)) hidden.push_back(std::move(path));
  say(hidden, "hidden from the command", "--reveal PATH");

  std::vector<Path> wanted = file_lists().expand(file_lists().environments);
  if (files.gaps.contains("writes_refused")) wanted.push_back(places::home());
  Strings read_only;
  for (const Path& place : wanted) {
    const std::string path = real_path(place);
    const std::size_t written =
        std::max({longest_match(files.writable, path), longest_match(files.held, path),
                  longest_match(files.cached, path)});
    if (longest_match(files.read_only, path) > written && access(path.c_str(), W_OK) == 0)
      read_only.push_back(path);
  }
  say(read_only, "read-only to the command", "--writable PATH");
  if (const auto gap = files.gaps.find("no_new_temporary_files"); gap != files.gaps.end())
    tell_user(gap->second + " Keep home and the records elsewhere, or add --files open");
}

}  // namespace pvisor::launcher
