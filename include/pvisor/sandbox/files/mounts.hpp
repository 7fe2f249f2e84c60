#pragma once

#include "pvisor/os/files.hpp"

/// Each of these throws when it fails.
namespace pvisor::sandbox {

void mount_new(const char* type, const Path& at, unsigned long flags = 0, const std::string& options = {},
               const char* source = "pvisor");

enum class Access { as_it_is, read_only };
/// With all that is mounted below `from`. A symbolic link at `at` is covered, not followed.
void bind(const Path& from, const Path& at, Access access = Access::as_it_is);
void make_read_only(const Path& mount);

/// An empty folder or file to mount `source` on, with the folders above it.
void make_mount_point(const Path& at, const Path& source);
bool is_mount_point(const Path& path);

}  // namespace pvisor::sandbox
