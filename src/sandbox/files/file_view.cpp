#include "pvisor/sandbox/files/file_view.hpp"

#include <linux/openat2.h>
#include <sys/mount.h>
#include <unistd.h>

#include "overlay.hpp"
#include "pvisor/base/error.hpp"
#include "pvisor/sandbox/files/mounts.hpp"
#include "pvisor/tree/tree.hpp"

namespace pvisor::sandbox {

namespace fs = std::filesystem;
using control::FileAccess;

void mount_system_view() {
  check(mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr), "detach the mounts from the host's");
  mount_new("proc", "/proc", MS_NOSUID | MS_NODEV | MS_NOEXEC);
  if (geteuid() == 0) {
    // These obey the owner of the file, whatever namespace it is in, and some start programs outside.
    for (const char* knobs : {"/proc/sys", "/proc/sysrq-trigger", "/sys"}) {
      if (access(knobs, F_OK) == 0) bind(knobs, knobs, Access::read_only);
    }
  }
}

FileView::FileView(control::FilePlan plan) : plan_(std::move(plan)), host_(locate("/", 0)) {
  const Fd root = copy_mounts(host_, plan_.is_confined() ? Access::read_only : Access::as_it_is);
  staging_dir_ = make_tmpfs();
  attach(staging_dir_, host_);
  write_file(path_of(staging_dir_) / "unreadable", "", 0);
  fs::create_directory(path_of(staging_dir_) / "empty");
  forget_what_has_gone();
  for (const control::Overlay& overlay : plan_.overlays) {
    const Path place = path_of(staging_dir_) / std::to_string(++files_made_);
    overlays_[overlay.root] = mount_overlay(plan_, overlay, on_host(overlay.root), place);
  }

  // As switch_root does. After a plain chroot, the kernel would refuse the workload user namespaces.
  attach(root, host_);
  check(fchdir(root.get()) < 0 ? -1 : chroot("."), "enter the new root");
  for (const auto& [path, access] : plan_.rules) {
    if (path.has_relative_path()) render(path, access);
  }
  for (const auto& [path, access] : plan_.rules) {
    if (access == FileAccess::hidden && !plan_.rules_below(path).empty())
      check(mount(nullptr, path.c_str(), nullptr, MS_REMOUNT | MS_BIND | MS_RDONLY, nullptr), "hide {}",
            path.native());
  }
  std::erase_if(plan_.replaced, [&](const auto& entry) {
    return is_overlaid(plan_.access_at(entry.first)) || !tree::stamp_of(entry.first);
  });
  for (const auto& [path, content] : plan_.replaced) replace(path, content);
  for (const Path& name : plan_.pinned) pin(name);
}

/// A copied folder such as /tmp has a rule for each entry, and its entries come and go.
void FileView::forget_what_has_gone() {
  PathSet copied;
  for (const control::Overlay& overlay : plan_.overlays) {
    if (overlay.is_copied) copied.insert(overlay.root);
  }
  const auto has_gone = [&](const Path& path) {
    return copied.contains(path.parent_path()) && !tree::stamp_of(path);
  };
  std::erase_if(plan_.rules,
                [&](const auto& rule) { return rule.second != FileAccess::cached && has_gone(rule.first); });
  std::erase_if(plan_.overlays, [&](const control::Overlay& overlay) { return has_gone(overlay.root); });
}

/// A link that is there now may be the work of another run.
Fd FileView::on_host(const Path& path) const {
  Fd file = locate(path, RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS, host_.get(), O_NOFOLLOW);
  check(file.get(), "open {}", path.native());
  return file;
}

void FileView::render(const Path& path, FileAccess access) {
  const FileAccess around = plan_.access_at(path.parent_path());
  const control::Overlay* overlay = plan_.overlay_at(path);
  if (is_overlaid(access) && is_overlaid(around) && overlay->root != path) return;
  if (around == FileAccess::hidden || around == FileAccess::scratch)
    make_mount_point(path, path_of(on_host(path)));
  if (around == FileAccess::in_place && access != FileAccess::scratch) guards_.insert(path);

  switch (access) {
    case FileAccess::in_place:
      guards_.erase(path);
      return bind(path_of(on_host(path)), path);
    case FileAccess::devices:
    case FileAccess::read_only:
      return bind(path_of(on_host(path)), path, Access::read_only);
    case FileAccess::held:
    case FileAccess::cached:
      return bind(overlays_.at(overlay->root) / path.lexically_relative(overlay->root), path);
    case FileAccess::scratch:
      return mount_new("tmpfs", path, MS_NOSUID | MS_NODEV,
                       fmt::format("mode={:o}", tree::stamp_of(path).mode & 01777));
    case FileAccess::hidden:
      guards_.insert(path);
      return plan_.rules_below(path).empty() ? hide(path)
                                             : mount_new("tmpfs", path, MS_NOSUID | MS_NODEV, "mode=0755");
  }
}

/// A guarded file could still be swapped by renaming a folder above it. The kernel won't rename what is a
/// mount point anywhere in the namespace, so each such name gets a mount in the host's tree. Mounts in the
/// workload's would make links and renames across those folders fail.
void FileView::pin(const Path& name) {
  const Fd file = on_host(name);
  if (!S_ISLNK(tree::stamp_of(file.get(), "").mode)) return attach(copy_mounts(file), file);
  links_[name] = fs::read_symlink(name);
  attach(copy_mounts(locate("unreadable", 0, staging_dir_.get())), file);
}

void FileView::hide(const Path& path) {
  bind(path_of(staging_dir_) / (fs::is_directory(path) ? "empty" : "unreadable"), path, Access::read_only);
}

void FileView::replace(const Path& path, const std::string& content) {
  const std::string name = std::to_string(++files_made_);
  tree::put(staging_dir_.get(), name, 0644, content);
  bind(path_of(staging_dir_) / name, path, Access::read_only);
}

void FileView::uncover(const Path& path) {
  guards_.erase(path);
  umount2(path.c_str(), MNT_DETACH | UMOUNT_NOFOLLOW);
}

void FileView::cover(const Path& path, const Path& source) { bind(path_of(on_host(source)), path); }

std::vector<Path> FileView::restore() {
  const auto is_lost = [&](const Path& path, const auto& put_back) {
    if (is_mount_point(path)) return false;
    try {
      put_back();
    } catch (const std::runtime_error&) {
      return true;  // It is gone for now.
    }
    return true;
  };
  for (const auto& entry : plan_.replaced) is_lost(entry.first, [&] { replace(entry.first, entry.second); });
  std::vector<Path> lapsed;
  for (const Path& path : guards_) {
    const auto put_back = [&] {
      plan_.access_at(path) == FileAccess::hidden ? hide(path)
                                                  : bind(path_of(on_host(path)), path, Access::read_only);
    };
    if (is_lost(path, put_back)) lapsed.push_back(path);
  }
  for (const auto& [link, target] : links_) {
    if (std::error_code gone; fs::read_symlink(link, gone) != target) lapsed.push_back(link);
  }
  return lapsed;
}

}  // namespace pvisor::sandbox
