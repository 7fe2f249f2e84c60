#pragma once

#include <string>

namespace pvisor::launcher {

/// Undoes gzip, xz or zstd, with which distributions pack kernels and modules. Anything else comes back as it
/// is.
std::string decompress(std::string_view packed);

}  // namespace pvisor::launcher
