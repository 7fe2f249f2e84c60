#include "overlay.hpp"

#include <linux/openat2.h>
#include <sys/mount.h>

#include "pvisor/base/error.hpp"
#include "pvisor/sandbox/files/mounts.hpp"
#include "pvisor/tree/tree.hpp"

namespace pvisor::sandbox {
namespace {

/// An overlay's folder has the mode of the topmost layer that has it, so ours must be like the real one.
void make_folder_like(const Path& real, const Path& made) {
  struct stat status {};
  if (mkdir(made.c_str(), 0700) < 0 || stat(real.c_str(), &status) < 0) return;
  chmod(made.c_str(), status.st_mode & 07777);
  if (geteuid() == 0) std::ignore = chown(made.c_str(), status.st_uid, status.st_gid);
}

/// False if there is nothing to mask.
bool make_masks(const control::FilePlan& plan, const control::Overlay& overlay, const Fd& real,
                const Path& top) {
  std::filesystem::create_directory(top);
  const Fd masks = locate(top, 0);
  std::set<std::string> folders;
  const auto place_for = [&](const Path& path) -> std::optional<std::string> {
    if (plan.overlay_at(path) != &overlay || !is_overlaid(plan.access_at(path))) return std::nullopt;
    const std::string relative = "./" + path.native().substr(overlay.root.native().size());
    for (std::size_t end = 0; (end = relative.find('/', end + 1)) != std::string::npos;) {
      if (const auto [folder, is_new] = folders.insert(relative.substr(0, end)); is_new)
        make_folder_like(path_of(real) / *folder, top / *folder);
    }
    return relative;
  };
  for (const Path& path : plan.masked) {
    if (const auto place = place_for(path))
      check(mknodat(masks.get(), place->c_str(), S_IFCHR, 0), "mask {}", path.native());
  }
  for (const auto& [path, content] : plan.replaced) {
    if (const auto place = place_for(path)) {
      const unsigned mode = tree::stamp_of(real.get(), *place).mode & 0777;
      write_file(top / *place, content, mode != 0 ? mode : 0600);
    }
  }
  return !folders.empty();
}

/// What is not overlaid gets an empty stand-in, to mount on.
void copy_top_level(const control::FilePlan& plan, const Path& root, const Fd& real, const Path& top) {
  std::filesystem::create_directory(top);
  const Fd folder = tree::open_folder(".", real.get());
  const Fd copy = locate(top, 0);
  for (const tree::Entry& entry : tree::list(folder)) {
    if (entry.type == DT_DIR) {
      mkdirat(copy.get(), entry.name.c_str(), 0700);
    } else if (is_overlaid(plan.access_at(root / entry.name)) && !plan.masked.contains(root / entry.name)) {
      if (tree::stamp_of(folder.get(), entry.name))
        tree::copy(folder.get(), entry.name, copy.get(), entry.name);
    } else {
      write_file(top / entry.name, "");
    }
  }
}

/// Paths go by descriptor, since the options have no room for many and no way to quote every one.
class LayerOptions {
 public:
  std::string name(const Path& folder) {
    held_.push_back(locate(folder, 0));
    check(held_.back().get(), "open {}", folder.native());
    return path_of(held_.back());
  }

 private:
  std::vector<Fd> held_;
};

}  // namespace

Path mount_overlay(const control::FilePlan& plan, const control::Overlay& overlay, const Fd& real,
                   const Path& place) {
  return failing_as(ErrorCode::no_overlay, [&] {
    const auto mount_at = [&](const char* name, const Strings& lower, const std::string& more) {
      std::filesystem::create_directory(place / name);
      // With xino on, the kernel marks every new folder opaque, and it would hide what another run has
      // cached.
      const std::string options =
          fmt::format("userxattr,xino=off,index=off,lowerdir={}{}", join(lower, ":"), more);
      check(mount("pvisor", (place / name).c_str(), "overlay", MS_NOSUID | MS_NODEV, options.c_str()),
            "overlay {}", overlay.root.native());
      return place / name;
    };
    std::filesystem::create_directory(place);
    LayerOptions options;
    Strings lower;
    if (!overlay.caches.empty()) {
      // They usually lie inside the real folder, and one lower layer may not lie inside another. So they make
      // an overlay of their own, which needs at least two layers.
      Strings caches;
      for (const Path& cache : overlay.caches) caches.push_back(options.name(cache));
      std::filesystem::create_directory(place / "empty");
      caches.push_back(place / "empty");
      lower.push_back(mount_at("caches", caches, ""));
    }
    if (make_masks(plan, overlay, real, place / "masks")) lower.push_back(place / "masks");
    if (overlay.is_copied) copy_top_level(plan, overlay.root, real, place / "copy");
    lower.push_back(overlay.is_copied ? place / "copy" : path_of(real));
    // Without `volatile`, unmounting would sync the whole filesystem.
    Path merged = mount_at("merged", lower,
                           fmt::format(",volatile,upperdir={},workdir={}", options.name(overlay.upper),
                                       options.name(overlay.work)));
    if (access(merged.c_str(), W_OK) < 0 && errno == EROFS)
      fail("the overlay of {} cannot be written", overlay.root.native());
    return merged;
  });
}

}  // namespace pvisor::sandbox
