#pragma once

#include <seccomp.h>

#include "pvisor/sandbox/supervisor/system_call.hpp"

namespace pvisor::sandbox {

struct OwnerCall {
  int number;
  unsigned first;  ///< The argument that has the user. The group follows.
};
inline constexpr auto owner_calls = std::to_array<OwnerCall>(
    {{SCMP_SYS(chown), 1}, {SCMP_SYS(fchown), 1}, {SCMP_SYS(lchown), 1}, {SCMP_SYS(fchownat), 2}});

/// A user namespace answers EINVAL for an owner that it doesn't know. Programs expect EPERM, and fakeroot,
/// `cp -p` and `tar` go on after that. False if the call is not one of `owner_calls`.
bool check_owner(const SystemCall& call);

}  // namespace pvisor::sandbox
