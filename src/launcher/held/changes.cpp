#include "pvisor/launcher/held/changes.hpp"

#include <set>

#include "pvisor/base/json.hpp"
#include "pvisor/os/places.hpp"

namespace pvisor::launcher::held {
namespace {

constexpr int format_version = 1;

/// An array and not an object, since there may be millions.
template <typename Self>
auto fields_of(Self& change) {
  auto& before = change.before;
  return std::tie(change.path, change.kind, change.mode, change.tree, before.mode, before.inode, before.size,
                  before.modified_ns, before.changed_ns, change.changed_during_run, change.was_hidden,
                  change.runs_later);
}

}  // namespace

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Tree, root, folder, is_ours)

void to_json(Json& json, const Change& change) {
  std::apply([&](const auto&... field) { json = Json::array({field...}); }, fields_of(change));
}

void from_json(const Json& json, Change& change) {
  std::size_t index = 0;
  std::apply([&](auto&... field) { (json.at(index++).get_to(field), ...); }, fields_of(change));
}

std::string Changes::source_of(const Change& change) const {
  const Tree& tree = trees.at(change.tree);
  return fmt::format("{}/{}{}", folder.native(), tree.folder,
                     std::string_view(change.path).substr(tree.root == "/" ? 0 : tree.root.size()));
}

std::string Changes::display(const Change& change) const {
  static const std::string home = std::filesystem::weakly_canonical(places::home());
  const std::string path = change.path + (change.is_folder() ? "/" : "");
  if (!is_within(home, project) && is_within(change.path, project))
    return change.path == project ? "./" : path.substr(project.size() + 1);
  return home != "/" && is_within(path, home) ? "~" + path.substr(home.size()) : path;
}

std::optional<Changes> Changes::load(const Path& folder) {
  const Path file = folder / "changes";
  if (!tree::stamp_of(file)) return std::nullopt;
  try {
    const Json json = Json::from_cbor(read_file(file, SIZE_MAX));
    if (const int format = json.at("format"); format > format_version)
      throw failure("{} has format {}", file.native(), format).with_remedy("upgrade pvisor to read it");
    return Changes{folder, json.at("project"), json.at("trees"), json.at("changes")};
  } catch (const Json::exception& error) {
    throw failure("{} is damaged: {}", file.native(), error.what())
        .with_remedy("the held files are still in the folders beside it");
  }
}

void Changes::save() const {
  std::string bytes;  // CBOR, since a path need not be UTF-8.
  Json::to_cbor(Json{{"format", format_version}, {"project", project}, {"trees", trees}, {"changes", list}},
                bytes);
  replace_file(folder / "changes", bytes);
}

std::vector<const Change*> select(const Changes& changes, const std::vector<Path>& paths) {
  std::map<std::string, bool, std::less<>> wanted;  // With whether it has a change.
  std::set<std::string> above;
  for (const Path& path : paths) {
    wanted[path] = false;
    for (std::string folder = path; folder != "/";) above.insert(folder = tree::parent_of(folder));
  }
  std::vector<const Change*> chosen;
  for (const Change& change : changes.list) {
    bool is_wanted = paths.empty();
    for (std::string folder = change.path; !paths.empty(); folder = tree::parent_of(folder)) {
      if (const auto found = wanted.find(folder); found != wanted.end()) is_wanted = found->second = true;
      if (folder == "/") break;
    }
    // A new folder above, or the file that stood in its place.
    const bool makes_way =
        change.kind == (change.is_folder() ? Change::Kind::added : Change::Kind::removed) &&
        above.contains(change.path);
    if (is_wanted || makes_way) chosen.push_back(&change);
  }
  for (const auto& [path, has_change] : wanted) {
    if (!has_change) throw failure("no change to {} is held", path).with_remedy("see `pvisor diff --stat`");
  }
  return chosen;
}

std::vector<const Change*> worth_naming(const std::vector<const Change*>& chosen) {
  std::vector<const Change*> named;
  for (std::size_t i = 0; i < chosen.size(); ++i) {
    const Change& change = *chosen[i];
    const bool has_content = i + 1 < chosen.size() && chosen[i + 1]->path != change.path &&
                             is_within(chosen[i + 1]->path, change.path);
    if (!change.is_folder() || change.kind == Change::Kind::modified || !has_content)
      named.push_back(&change);
  }
  return named;
}

int FolderCache::parent_of(const std::string& path) {
  if (std::string parent = tree::parent_of(path); parent != path_)
    folder_ = tree::open_folder(path_ = std::move(parent));
  return folder_.get();
}

}  // namespace pvisor::launcher::held
