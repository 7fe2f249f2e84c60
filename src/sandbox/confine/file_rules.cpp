#include "file_rules.hpp"

#include <linux/landlock.h>
#include <linux/openat2.h>

#include "pvisor/base/error.hpp"
#include "pvisor/lockdown/landlock.hpp"
#include "pvisor/tree/tree.hpp"

namespace pvisor::sandbox {
namespace {

using control::FileAccess;

class FileRules {
 public:
  explicit FileRules(const control::FilePlan& plan) : plan_(plan) {
    for (const auto& [path, access] : plan.rules) grant(path, rights_for(access));
  }
  void enter() { domain_.enter(); }

 private:
  std::uint64_t rights_for(FileAccess access) const {
    if (access == FileAccess::in_place) return all_;
    if (access == FileAccess::hidden) return 0;
    return access == FileAccess::devices ? on_files_ : LANDLOCK_ACCESS_FS_READ_FILE;
  }

  /// A right on a folder holds for all below it. So a folder gets only what every rule below it has too, and
  /// the rest goes to its other entries one by one.
  void grant(const Path& path, std::uint64_t rights) {
    const Fd file = locate(path, RESOLVE_NO_SYMLINKS);
    if (!file) return;
    std::uint64_t common = rights & (tree::stamp_of(file.get(), "").is_folder() ? all_ : on_files_);
    for (const auto& rule : plan_.rules_below(path)) common &= rights_for(rule.second);
    if (common != 0) domain_.allow(file, common);
    if (common == rights) return;
    for (const tree::Entry& entry : tree::list(tree::open_folder(".", file.get()))) {
      if (entry.type != DT_LNK && !plan_.rules.contains(path / entry.name)) grant(path / entry.name, rights);
    }
  }

  const control::FilePlan& plan_;
  std::uint64_t on_files_ = LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_WRITE_FILE |
                            (landlock_covers_truncate() ? LANDLOCK_ACCESS_FS_REFER << 1U : 0);
  /// Listing is left free: denying it in one folder would deny it in every folder above. Running a file needs
  /// the right to read it.
  std::uint64_t all_ = on_files_ | (((LANDLOCK_ACCESS_FS_REFER << 1U) - 1) &
                                    ~(LANDLOCK_ACCESS_FS_READ_DIR | LANDLOCK_ACCESS_FS_EXECUTE));
  LandlockDomain domain_{all_};
};

}  // namespace

void enter_landlock_domain(const control::FilePlan& plan) {
  if (landlock_version() < 2)
    throw failure("Landlock is not available")
        .with_remedy("it needs Linux 5.19 with `landlock` in the lsm= boot option");
  if (plan.is_confined()) return FileRules(plan).enter();
  // With no PID namespace, only a domain keeps the workload out of the memory of its user's other processes.
  LandlockDomain domain(LANDLOCK_ACCESS_FS_REFER);
  domain.allow("/", LANDLOCK_ACCESS_FS_REFER);
  domain.enter();
}

}  // namespace pvisor::sandbox
