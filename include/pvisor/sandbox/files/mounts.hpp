#pragma once

#include "pvisor/os/files.hpp"

/// Each of these throws when it fails.
namespace pvisor::sandbox {

void mount_new(const char* type, const Path& at, unsigned long flags = 0, const std::string& options = {},
               const char* source = "pvisor");

enum class Access { as_it_is, read_only };
/// With all that is mounted below `from`. A symbolic link at `at` is covered, not followed.
void bind(const Path& from, const Path& at, Access access = Access::as_it_is);
// The same in steps. A descriptor here is O_PATH, and what is made is mounted nowhere until it is attached.
Fd make_tmpfs();
Fd copy_mounts(const Fd& from, Access access = Access::as_it_is);
void attach(const Fd& mounts, const Fd& at);

/// An empty folder or file to mount `source` on, with the folders above it.
void make_mount_point(const Path& at, const Path& source);
bool is_mount_point(const Path& path);

}  // namespace pvisor::sandbox
