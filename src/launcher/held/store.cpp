#include "pvisor/launcher/held/store.hpp"

#include <sys/file.h>

#include <boost/uuid/name_generator_sha1.hpp>
#include <boost/uuid/uuid_io.hpp>

#include "pvisor/os/places.hpp"
#include "pvisor/tree/tree.hpp"

namespace pvisor::launcher::held {
namespace {

/// The dots keep them out of a listing of the runs.
Path area(const char* name) {
  static const Path runs = std::filesystem::weakly_canonical(places::runs());
  return runs / name;
}

}  // namespace

std::string key_of(const Path& project) {
  std::string name = project.filename().native().substr(0, 24);
  std::ranges::replace_if(
      name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  const std::string hash =
      to_string(boost::uuids::name_generator_sha1(boost::uuids::ns::url())(project.native()));
  return name + '-' + hash.substr(0, 8) + hash.substr(24);
}

RunFolder folder_for(const std::string& run_id, const Path& project) {
  const std::string key = key_of(project);
  return {run_id, key, area(".held") / (run_id + '.' + key)};
}

std::vector<RunFolder> run_folders() {
  std::vector<RunFolder> folders;
  for (const tree::Entry& entry : tree::list(tree::open_folder(area(".held")))) {
    const std::size_t dot = entry.name.find('.');
    folders.push_back({entry.name.substr(0, dot), entry.name.substr(dot + 1), area(".held") / entry.name});
  }
  std::ranges::reverse(folders);
  return folders;
}

void remove_run_folder(const Path& folder) {
  for (const char* index : {"state", "state.checked", "changes"}) tree::remove(AT_FDCWD, folder / index);
  tree::remove(AT_FDCWD, folder);
}

Path caches_for(const Path& project) { return area(".caches") / key_of(project); }

std::vector<Path> all_caches() {
  std::vector<Path> folders;
  for (const tree::Entry& entry : tree::list(tree::open_folder(area(".caches"))))
    folders.push_back(area(".caches") / entry.name);
  return folders;
}

Fd try_lock(const Path& folder) {
  Fd lock = tree::open_folder(folder);
  return lock && flock(lock.get(), LOCK_EX | LOCK_NB) == 0 ? std::move(lock) : Fd();
}

}  // namespace pvisor::launcher::held
