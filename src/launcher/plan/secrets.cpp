#include "pvisor/launcher/plan/secrets.hpp"

#include "pvisor/base/json.hpp"
#include "pvisor/launcher/config/file_lists.hpp"
#include "pvisor/launcher/plan/paths.hpp"
#include "pvisor/launcher/presets/outside.hpp"
#include "pvisor/os/places.hpp"
#include "pvisor/tree/tree.hpp"

namespace pvisor::launcher {
namespace {

bool is_secret_key(const std::string& key) { return matches_any(file_lists().secret_keys, key); }

/// Whether any `key = value` or `key: value` on it is a secret. A reference to a variable is none.
bool holds_secret(std::string_view line) {
  for (std::size_t at = 0; (at = line.find_first_of("=:", at)) != std::string_view::npos; ++at) {
    std::string_view key = line.substr(0, at);
    key = key.substr(0, key.find_last_not_of(" \t\"'") + 1);
    key.remove_prefix(key.find_last_of(" \t\"':/?&{,=") + 1);
    std::string_view value = line.substr(at + 1);
    value.remove_prefix(std::min(value.find_first_not_of(" \t\"'"), value.size()));
    if (is_secret_key(std::string(key)) && !value.starts_with("${")) return true;
  }
  // Yarn's first format has only a space between them.
  const auto words = split(line, " \t\"':");
  return line.find_first_of("=[#") == std::string_view::npos && words.size() > 1 &&
         is_secret_key(std::string(words[words.size() - 2])) && !words.back().starts_with("${");
}

void drop_url_passwords(std::string& text) {
  for (std::size_t at = 0; (at = text.find("://", at)) != std::string::npos;) {
    const bool is_ssh = std::string_view(text).substr(0, at).ends_with("ssh");
    at += 3;
    const std::string_view authority =
        std::string_view(text).substr(at, text.find_first_of("/ \t\r\n\"'", at) - at);
    if (!is_ssh && authority.find("${") == std::string_view::npos) text.erase(at, authority.rfind('@') + 1);
  }
}

/// A proxy may be written with no scheme.
void drop_proxy_password(std::string& line) {
  const std::size_t at = line.rfind('@');
  const std::size_t key = lowercase(line).find("proxy");
  const std::size_t value = key < at && at != std::string::npos
                                ? line.find_first_not_of(" \t=:\"'", line.find_first_of(" \t=:", key))
                                : at;
  if (value < at && line.find(':', value) < at && line.find("${") == std::string::npos)
    line.erase(value, at + 1 - value);
}

bool drop_json_secrets(Json& json) {
  bool dropped = false;
  for (auto item = json.begin(); json.is_structured() && item != json.end();) {
    const bool is_secret = json.is_object() && is_secret_key(item.key());
    dropped |= is_secret || drop_json_secrets(*item);
    item = is_secret ? json.erase(item) : std::next(item);
  }
  return dropped;
}

void empty_elements(std::string& xml, const std::string& name) {
  for (std::size_t at = 0; (at = xml.find("<" + name + ">", at)) != std::string::npos;) {
    at += name.size() + 2;
    if (xml.compare(at, 2, "${") != 0) xml.erase(at, xml.find("</" + name + ">", at) - at);
  }
}

}  // namespace

bool is_secret_variable(const std::string& name) {
  return matches_any(file_lists().secret_variables, name) &&
         !matches_any(file_lists().harmless_variables, name);
}

std::vector<Path> find_ssh_keys(const Path& folder) {
  std::vector<Path> files = expand_glob(folder / "**/*");
  const std::string config = read_small_file(folder / "config");
  for (const std::string_view line : split(config, "\r\n")) {
    const auto words = split(line, " \t=");
    if (words.size() < 2 || lowercase(words[0]) != "identityfile") continue;
    const auto unquoted =
        split(trim(line.substr(static_cast<std::size_t>(words[1].data() - line.data()))), "\"");
    if (!unquoted.empty())
      files.push_back(folder.parent_path() / unquoted[0].substr(unquoted[0].starts_with("~/") ? 2 : 0));
  }
  std::erase_if(files, [](const Path& file) {
    const std::string text = read_small_file(file, 32768);
    return text.find("PRIVATE KEY") == std::string::npos && !text.starts_with("PuTTY-User-Key-File");
  });
  return files;
}

PathMap<std::optional<std::string>> find_env_files(const git::Project& project) {
  constexpr auto templates = spellings("example", "sample", "template", "dist", "defaults", "schema");
  std::vector<Path> found;
  const std::function<void(const Path&, int)> look_in = [&](const Path& folder, int depth) {
    for (const tree::Entry& entry : tree::list(tree::open_folder(folder))) {
      const std::string name = lowercase(entry.name);
      const auto parts = split(name, "._-");
      if (entry.type == DT_DIR) {
        if (depth < 2 && name != "node_modules" && !name.starts_with('.'))
          look_in(folder / entry.name, depth + 1);
      } else if (name.starts_with(".env") && std::ranges::find_first_of(parts, templates) == parts.end()) {
        found.push_back(folder / entry.name);
      }
    }
  };
  look_in(project.root, 0);
  // In git's index a path stands between its length and a NUL.
  const std::string index = found.empty() || !project.git_folder
                                ? ""
                                : read_small_file(*project.git_folder / "index", largest_file);
  PathMap<std::optional<std::string>> files;
  for (const Path& file : found) {
    if (!std::filesystem::is_regular_file(file)) continue;
    const std::string name = file.lexically_relative(project.root);
    std::optional<std::string>& tracked = files[file];
    if (index.find(static_cast<char>(name.size()) + name + '\0') == std::string::npos) continue;
    const Output blob = run_outside({"git", "-C", project.root, "-c", "core.fsmonitor=false", "-c",
                                     "protocol.allow=never", "cat-file", "blob", ":0:" + name},
                                    workload_places(project.root));
    if (blob.exit_code == 0) tracked = blob.text;
  }
  return files;
}

std::string without_secrets(const Path& name, const std::string& content) {
  std::string text;
  if (name.extension() == ".json") {
    Json json = Json::parse(content, nullptr, false);
    text = json.is_discarded() ? "" : (drop_json_secrets(json) ? to_text(json, 2) + "\n" : content);
  } else if (name.extension() == ".xml") {
    text = content;
    for (const char* element : {"password", "passphrase", "httpHeaders"}) empty_elements(text, element);
  } else {
    for (std::string_view rest = content; !rest.empty();) {
      const std::string_view line = rest.substr(0, std::min(rest.find('\n'), rest.size() - 1) + 1);
      rest.remove_prefix(line.size());
      std::string shown(line);
      drop_url_passwords(shown);
      drop_proxy_password(shown);
      if (!holds_secret(trim(shown))) text += shown;
    }
  }
  drop_url_passwords(text);
  return text;
}

}  // namespace pvisor::launcher
