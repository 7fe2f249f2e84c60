#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <set>

#include "guest_config.hpp"
#include "pvisor/base/error.hpp"
#include "pvisor/os/sockets.hpp"
#include "pvisor/sandbox/files/mounts.hpp"

namespace pvisor::sandbox {
namespace {

namespace fs = std::filesystem;

void mount_at(const char* type, const Path& at, const std::string& options = {},
              const char* source = "pvisor", unsigned long flags = 0) {
  fs::create_directories(at);
  mount_new(type, at, flags, options, source);
}

/// They come from the same place as the kernel, and checking a signature takes longer than the rest of
/// loading. So it is shown only to a kernel that insists.
void load_module(const Path& path) {
  const std::string module = read_file(path);
  const auto load = [&](std::size_t size) {
    return syscall(SYS_init_module, module.data(), size, "") == 0 || errno == EEXIST;
  };
  if (module.ends_with("~Module signature appended~\n") && load(module.size() - 1)) return;
  check(load(module.size()) ? 0 : -1, "load {}", path.native());
}

void load_modules() {
  PathSet modules;  // Their names begin with their place in the order.
  for (const auto& entry : fs::directory_iterator("/modules")) modules.insert(entry.path());
  std::ranges::for_each(modules, load_module);
}

void mount_system_folders() {
  mount_at("proc", "/proc");
  mount_at("sysfs", "/sys");
  mount_at("devtmpfs", "/dev");
  mount_at("devpts", "/dev/pts", "ptmxmode=0666,mode=0620");
  mount_at("tmpfs", "/dev/shm");
  mount_at("tmpfs", "/run", "mode=0755");
  fs::create_symlink("/proc/self/fd", "/dev/fd");
  int number = 0;
  for (const char* name : {"/dev/stdin", "/dev/stdout", "/dev/stderr"})
    fs::create_symlink(fmt::format("/proc/self/fd/{}", number++), name);
  chmod("/dev/net/tun", 0666);
}

/// The overlay could not copy them up, so empty ones are put in its upper layer before it is mounted.
void blank_out(const Strings& unreadable) {
  for (const std::string& path : unreadable) {
    const Path blank = "/changes/upper" + path;
    fs::create_directories(blank.parent_path());
    if (path.ends_with('/')) setxattr(blank.c_str(), "trusted.overlay.opaque", "y", 1, 0);
    if (!path.ends_with('/')) write_file(blank, "", 0640);
  }
}

/// What a container engine expects.
void equip_for_root(const Path& modules) {
  mount_at("cgroup2", "/sys/fs/cgroup");
  // An overlay can't be the upper layer of another.
  for (const char* storage : {"/var/lib/containers", "/var/lib/docker", "/var/lib/containerd"})
    mount_at("tmpfs", storage, "mode=0711");
  utsname kernel{};
  uname(&kernel);
  std::error_code is_there;
  fs::create_directories("/lib/modules", is_there);
  if (!modules.empty()) fs::create_symlink(modules, Path("/lib/modules") / kernel.release, is_there);
}

/// It is made in a folder of our own and mounted, since its path may lie in one of the host's.
Fd listen_in_place_of(const Path& socket, const GuestConfig& config) {
  const Path own = fmt::format("/run/.pvisor-socket-{}", &socket - config.sockets.data());
  Fd listener = listen_on_path(own);
  check(listener ? chown(own.c_str(), config.start.user, config.start.group) : -1, "listen for {}",
        socket.native());
  if (std::ranges::none_of(config.shares, [&](const Path& share) { return is_within(socket, share); }))
    make_mount_point(socket, own);
  if (fs::exists(socket)) bind(own, socket);
  unlink(own.c_str());
  return listener;
}

/// virtiofs shows each of the host's mounts as one of its own, which only opening it as a folder brings up.
Fd open_share(std::size_t number) {
  const std::string path = fmt::format("/shared/{}", number);
  Fd folder(open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  return folder ? std::move(folder) : Fd(check(open(path.c_str(), O_PATH | O_CLOEXEC), "open {}", path));
}

class InodeLimit final : public Operation {
 public:
  InodeLimit(Reactor& reactor, std::uint32_t most) : allowance_(most / 2), next_look_(reactor) { look(); }

 private:
  static std::uint64_t count() {
    return parse_number(split(read_file("/proc/sys/fs/inode-nr"), "\t").at(0)).value_or(0);
  }

  void look() {
    constexpr std::uint64_t most_in_a_millisecond = 200;
    if (count() > kept_ + allowance_) {
      write_file("/proc/sys/vm/drop_caches", "2");
      kept_ = count();
    }
    kept_ = std::min(kept_, count());
    next_look_.start(std::chrono::milliseconds(allowance_ / most_in_a_millisecond), [this] { look(); });
  }

  std::uint64_t allowance_;
  std::uint64_t kept_ = count();
  Timer next_look_;
};

}  // namespace

void boot() {
  mount_at("devtmpfs", "/dev");
  load_modules();
}

Fd open_serial_port(int number) {
  // The host announces a port some time after its driver has loaded.
  for (int looks = 0; looks < 10'000; ++looks, usleep(1000)) {
    for (const auto& entry : fs::directory_iterator("/dev")) {
      const std::string name = entry.path().filename();
      if (!name.starts_with("vport") || !name.ends_with(fmt::format("p{}", number))) continue;
      Fd port(open(entry.path().c_str(), O_RDWR | O_CLOEXEC));
      if (port && write(port.get(), "", 0) == 0) return port;
    }
  }
  fail("there is no serial port to the host");
}

Pending limit_inodes(Reactor& reactor, std::uint32_t most) {
  return std::make_unique<InodeLimit>(reactor, most);
}

std::vector<Fd> enter_root(const GuestConfig& config) {
  umask(022);
  const std::string transport = "trans=virtio,version=9p2000.L,msize=512000,";
  mount_at("9p", "/lower", transport + "cache=loose", root_tag, MS_RDONLY);
  const bool has_virtiofs = config.start.most_inodes != 0;
  mount_at(has_virtiofs ? "virtiofs" : "9p", "/shared", has_virtiofs ? "" : transport + "cache=mmap",
           shared_tag);
  mount_at("tmpfs", "/changes");
  for (const char* folder : {"/changes/upper", "/changes/work"}) mkdir(folder, 0755);
  blank_out(config.unreadable);
  // Through a user's namespace, root's files are nobody's. Running `mount` or `su` would make root nobody
  // too.
  struct stat lower {};
  stat("/lower/usr", &lower);
  const unsigned long set_id = lower.st_uid == 0 ? 0 : MS_NOSUID;
  mount_at("overlay", "/root",
           "redirect_dir=on,lowerdir=/lower,upperdir=/changes/upper,workdir=/changes/work", "pvisor", set_id);

  // Links in the new root must be followed from inside it, so the shares are taken along as descriptors.
  std::vector<Fd> shares;
  for (std::size_t i = 0; i < config.shares.size(); ++i) shares.push_back(open_share(i));
  // As switch_root does. After a plain chroot, the kernel would refuse the workload user namespaces.
  check(chdir("/root") < 0 || mount(".", "/", nullptr, MS_MOVE, nullptr) < 0 ? -1 : chroot("."),
        "enter the new root");
  mount_system_folders();
  if (config.start.as_root) equip_for_root(config.modules);
  for (const auto& [path, content] : config.files) {
    fs::create_directories(path.parent_path());
    unlink(path.c_str());
    write_file(path, content, 0644);
  }
  for (const char* scratch : {"/tmp", "/var/tmp"}) {
    fs::create_directories(scratch);
    chmod(scratch, 01777);
    bind(scratch, scratch);  // A mount of its own, which stays writable.
  }
  for (std::size_t i = 0; i < shares.size(); ++i) {
    make_mount_point(config.shares[i], path_of(shares[i]));
    bind(path_of(shares[i]), config.shares[i]);
  }
  std::vector<Fd> listeners;
  for (const Path& socket : config.sockets) listeners.push_back(listen_in_place_of(socket, config));
  if (config.start.root_is_writable) fs::create_directories(config.workspace);
  if (!config.start.root_is_writable)
    check(mount(nullptr, "/", nullptr, MS_REMOUNT | MS_BIND | MS_RDONLY | set_id, nullptr),
          "make the root read-only");
  check(sethostname(config.hostname.data(), config.hostname.size()), "set the hostname");
  return listeners;
}

}  // namespace pvisor::sandbox
