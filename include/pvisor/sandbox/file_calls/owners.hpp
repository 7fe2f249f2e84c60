#pragma once

#include "pvisor/sandbox/supervisor/system_call.hpp"

namespace pvisor::sandbox {

struct OwnerCall {
  int number;
  unsigned first;  ///< The argument that has the user. The group follows.
};
inline constexpr auto owner_calls =
    std::to_array<OwnerCall>({{SYS_chown, 1}, {SYS_fchown, 1}, {SYS_lchown, 1}, {SYS_fchownat, 2}});

/// A user namespace answers EINVAL for an owner that it doesn't know. Programs expect EPERM, and fakeroot,
/// `cp -p` and `tar` go on after that. False if the call is not one of `owner_calls`.
bool check_owner(const SystemCall& call);

}  // namespace pvisor::sandbox
