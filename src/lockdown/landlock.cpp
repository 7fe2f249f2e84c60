#include "pvisor/lockdown/landlock.hpp"

#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "pvisor/base/error.hpp"

namespace pvisor {

int landlock_version() {
  return std::max(
      0, static_cast<int>(syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION)));
}

LandlockDomain::LandlockDomain(std::uint64_t denied) {
  constexpr std::uint64_t abstract_sockets_and_signals = 3;
  const struct {
    std::uint64_t files, network, scopes;  // Newer than the headers that we build with.
  } attributes{denied, 0, landlock_version() >= 6 ? abstract_sockets_and_signals : 0};
  ruleset_.reset(static_cast<int>(
      check(syscall(SYS_landlock_create_ruleset, &attributes, sizeof attributes, 0), "use Landlock")));
}

void LandlockDomain::allow(const char* path, std::uint64_t rights) {
  allow(Fd(check(open(path, O_PATH | O_CLOEXEC), "open {}", path)), rights);
}

void LandlockDomain::allow(const Fd& file, std::uint64_t rights) {
  const landlock_path_beneath_attr rule{rights, file.get()};
  check(syscall(SYS_landlock_add_rule, ruleset_.get(), LANDLOCK_RULE_PATH_BENEATH, &rule, 0),
        "add a Landlock rule");
}

void LandlockDomain::enter() {
  check(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "give up new privileges");
  check(syscall(SYS_landlock_restrict_self, ruleset_.get(), 0), "enter a Landlock domain");
}

}  // namespace pvisor
