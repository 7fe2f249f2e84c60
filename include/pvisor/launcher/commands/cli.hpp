#pragma once

#include "pvisor/base/text.hpp"

namespace pvisor::launcher {

/// All of `pvisor`: its arguments in, its exit code out.
int dispatch(const Strings& arguments);

}  // namespace pvisor::launcher
