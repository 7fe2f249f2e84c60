#pragma once

#include <cstdint>

#include "pvisor/os/fd.hpp"

namespace pvisor {

/// The kernel's Landlock version, or 0.
int landlock_version();
inline bool landlock_covers_truncate() { return landlock_version() >= 3; }

/// A process in a Landlock domain also can't trace, or read the memory of, any process outside it. Where the
/// kernel can, this one keeps signals and abstract sockets inside too.
class LandlockDomain {
 public:
  /// `denied` are the file rights that hold only where `allow` says.
  explicit LandlockDomain(std::uint64_t denied);

  void allow(const char* path, std::uint64_t rights);
  void allow(const Fd& file, std::uint64_t rights);
  void enter();

 private:
  Fd ruleset_;
};

}  // namespace pvisor
