#pragma once

#include "pvisor/base/text.hpp"

namespace pvisor::cli {

/// All of `pvisor`: its arguments in, its exit code out.
int main(const Strings& arguments);

}  // namespace pvisor::cli
