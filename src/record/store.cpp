#include "pvisor/record/store.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <ctime>

#include "pvisor/base/clock.hpp"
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

/// Room for a record to grow by a few hundred targets.
constexpr std::size_t reserve_margin = std::size_t{64} * 1024;

/// Overwrites blocks that `file` has already, so it needs none from the disk.
bool overwrite(const Path& file, std::string_view text) {
  Fd opened(open(file.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  return opened && write_all(opened.get(), text) &&
         ftruncate(opened.get(), static_cast<off_t>(text.size())) == 0 && close(opened.release()) == 0;
}

/// Leaves out half of them, the allowed ones first.
void drop_targets(Metrics& metrics) {
  std::size_t left = (metrics.targets.size() + 1) / 2;
  for (const bool denied : {false, true}) {
    std::erase_if(metrics.targets, [&](const auto& entry) {
      const TargetStats& target = entry.second;
      if (left == 0 || (target.denied > 0) != denied) return false;
      --left;
      metrics.counters.targets_dropped += std::max(target.allowed, target.failures) + target.denied;
      return true;
    });
  }
}

}  // namespace

bool RunFolder::remove_if_finished(bool dry_run) const {
  // The lock is held to the end, so a launcher that has made this folder and not yet locked it finds it gone,
  // and makes another.
  const Fd folder = open_folder(path_);
  if (!folder || flock(folder.get(), LOCK_SH | LOCK_NB) < 0) return false;
  if (!has_record() && unix_ms() - started_at_unix_ms() < 60'000) return false;
  if (dry_run) return true;
  std::error_code error;
  std::filesystem::remove_all(path_, error);
  if (error && error != std::errc::no_such_file_or_directory)
    fail("cannot remove {}: {}", path_.native(), error.message());
  return true;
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

void RunFolder::save(const RunRecord& record) const {
  const std::string text = to_text(record);
  replace_file(path_ / "run.json", text);
  if (record.state != State::running) return;
  const Fd file(open((path_ / "reserve").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  posix_fallocate(file.get(), 0, static_cast<off_t>(text.size() + reserve_margin));
}

void RunFolder::save_last(RunRecord record) const {
  Metrics& metrics = record.network_interception_metrics;
  while (!overwrite(path_ / "reserve", to_text(record))) {
    if (metrics.targets.empty()) check(-1, "write {}", (path_ / "run.json").native());
    drop_targets(metrics);
  }
  check(rename((path_ / "reserve").c_str(), (path_ / "run.json").c_str()), "replace {}",
        (path_ / "run.json").native());
}

RunRecord RunFolder::load() const {
  const auto read = [&] {
    const std::string text = read_file(path_ / "run.json");
    return at_place((path_ / "run.json").native(), [&] { return parse_record(text); });
  };
  RunRecord record = read();
  if (record.state != State::running || is_live()) return record;
  record = read();  // It may have finished between the two looks.
  if (record.state != State::running) return record;
  mark_interrupted(record,
                   "pvisor was killed or could not write its record, so how the run ended is unknown");
  try {
    unlink((path_ / "reserve").c_str());
    save(record);
  } catch (const Error&) {
    // On a full or read-only disk, the next reader will come to the same conclusion.
  }
  return record;
}

Store::Created Store::create() const {
  try {
    make_private_directories(root_);
  } catch (const Error& error) {
    throw failure("cannot keep a record in {}: {}", root_.native(), error.cause())
        .with_remedy("set HOME to a folder of your own, or PVISOR_RUN_HOME to another place");
  }
  while (true) {
    const Path path = root_ / id_for_now();
    if (mkdir(path.c_str(), 0700) == 0) {
      Fd lock = open_folder(path);
      if (lock || errno != ENOENT) check(lock ? flock(lock.get(), LOCK_EX) : -1, "lock {}", path.native());
      if (access(path.c_str(), F_OK) == 0) return {RunFolder(path), std::move(lock)};
    } else if (errno != EEXIST) {
      throw failure("cannot keep a record in {}: {}", root_.native(), error_text(errno))
          .with_remedy("set PVISOR_RUN_HOME to another folder");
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

RunFolder Store::newest_live() const {
  for (RunFolder& folder : all()) {
    if (folder.is_live() && folder.has_record()) return folder;
  }
  throw failure("no run is live").with_remedy("start one with `pvisor run`");
}

std::optional<RunFolder> Store::find_by_name(std::string_view name) const {
  for (RunFolder& folder : all()) {
    try {
      if (folder.has_record() && folder.load().name == name) return folder;
    } catch (const Error&) {
      continue;  // A damaged record has no name.
    }
  }
  return std::nullopt;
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
  if (reference == "last")
    throw failure("there are no runs in {} yet", root_.native()).with_remedy("start one with `pvisor run`");
  if (auto named = find_by_name(reference)) return *named;
  if (found.empty())
    throw failure("no run has the name '{}', and no run's id starts with it", reference)
        .with_remedy("see `pvisor list`");
  throw failure("'{}' is the start of {} runs' ids", reference, found.size())
      .with_remedy("see `pvisor list` and give more of one");
}

}  // namespace pvisor::record
