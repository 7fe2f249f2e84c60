#include "pvisor/record/store.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <ctime>

#include "pvisor/base/error.hpp"

namespace pvisor::record {
namespace {

constexpr std::string_view id_shape = "00000000-000000-000000";

bool is_id(std::string_view name) {
  const auto fits = [](char c, char shape) { return shape == '0' ? c >= '0' && c <= '9' : c == shape; };
  return std::equal(name.begin(), name.end(), id_shape.begin(), id_shape.end(), fits);
}

std::string id_for_now() {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  tm utc{};
  gmtime_r(&now.tv_sec, &utc);
  return fmt::format("{:04}{:02}{:02}-{:02}{:02}{:02}-{:06}", utc.tm_year + 1900, utc.tm_mon + 1, utc.tm_mday,
                     utc.tm_hour, utc.tm_min, utc.tm_sec, now.tv_nsec / 1000);
}

Fd open_folder(const Path& path) { return Fd(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)); }

}  // namespace

Fd RunFolder::hold() const {
  Fd folder = open_folder(path_);
  check(folder ? flock(folder.get(), LOCK_EX) : -1, "lock {}", path_.native());
  return folder;
}

bool RunFolder::is_live() const {
  const Fd folder = open_folder(path_);
  return folder && flock(folder.get(), LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK;
}

std::int64_t RunFolder::started_at_unix_ms() const {
  tm utc{};
  strptime(id().c_str(), "%Y%m%d-%H%M%S", &utc);
  return std::int64_t{timegm(&utc)} * 1000;
}

bool RunFolder::has_record() const { return access((path_ / "run.json").c_str(), F_OK) == 0; }

void RunFolder::save(const RunRecord& record) const { replace_file(path_ / "run.json", to_text(record)); }

RunRecord RunFolder::load() const {
  const auto read = [&] {
    const std::string text = read_file(path_ / "run.json");
    return at_place((path_ / "run.json").native(), [&] { return parse_record(text); });
  };
  RunRecord record = read();
  if (record.state != State::running || is_live()) return record;
  record = read();  // It may have finished between the two looks.
  if (record.state != State::running) return record;
  mark_interrupted(record, "pvisor was killed");
  try {
    save(record);
  } catch (const Error&) {
    // On a full or read-only disk, the next reader will come to the same conclusion.
  }
  return record;
}

RunFolder Store::create() const {
  make_private_directories(root_);
  while (true) {
    const Path path = root_ / id_for_now();
    if (mkdir(path.c_str(), 0700) == 0) return RunFolder(path);
    if (errno != EEXIST) {
      fail("cannot keep a record in {}: {}; set PVISOR_RUN_HOME to another folder", root_.native(),
           error_text(errno));
    }
  }
}

std::vector<RunFolder> Store::all() const {
  Strings ids;
  std::error_code no_runs_yet;
  for (const auto& entry : std::filesystem::directory_iterator(root_, no_runs_yet)) {
    if (std::string name = entry.path().filename(); is_id(name)) ids.push_back(std::move(name));
  }
  std::sort(ids.rbegin(), ids.rend());
  std::vector<RunFolder> folders;
  for (const std::string& id : ids) folders.emplace_back(root_ / id);
  return folders;
}

RunFolder Store::find(std::string_view reference) const {
  reference = trim(reference);
  std::vector<RunFolder> found;
  for (RunFolder& folder : all()) {
    const bool matches = reference == "last" || folder.id().starts_with(reference);
    if (!matches || !folder.has_record()) continue;
    if (reference == "last") return folder;
    found.push_back(std::move(folder));
  }
  if (found.size() == 1) return found[0];
  if (reference == "last") fail("there are no runs in {} yet; start one with `pvisor run`", root_.native());
  if (found.empty()) fail("no run's id starts with '{}'; see `pvisor list`", reference);
  fail("'{}' is the start of {} runs' ids; see `pvisor list` and give more of one", reference, found.size());
}

}  // namespace pvisor::record
