#include <fcntl.h>
#include <linux/module.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <set>

#include "guest_config.hpp"
#include "pvisor/base/error.hpp"
#include "pvisor/sandbox/files/mounts.hpp"

namespace pvisor::sandbox {
namespace {

namespace fs = std::filesystem;

void mount_at(const char* type, const Path& at, const std::string& options = {},
              const char* source = "pvisor", unsigned long flags = 0) {
  fs::create_directories(at);
  mount_new(type, at, flags, options, source);
}

void load_modules() {
  std::set<Path> modules;  // Their names begin with their place in the order.
  for (const auto& entry : fs::directory_iterator("/modules")) modules.insert(entry.path());
  for (const Path& module : modules) {
    const Fd file(open(module.c_str(), O_RDONLY | O_CLOEXEC));
    const int flags = module.extension() == ".ko" ? 0 : MODULE_INIT_COMPRESSED_FILE;
    if (syscall(SYS_finit_module, file.get(), "", flags) < 0 && errno != EEXIST)
      check(-1, "load {}", module.native());
  }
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

}  // namespace

Fd boot() {
  mount_at("devtmpfs", "/dev");
  load_modules();
  // The host announces the port some time after its driver has loaded.
  for (int looks = 0; looks < 10'000; ++looks, usleep(1000)) {
    for (const auto& entry : fs::directory_iterator("/dev")) {
      if (!entry.path().filename().native().starts_with("vport")) continue;
      Fd port(open(entry.path().c_str(), O_RDWR | O_CLOEXEC));
      if (port && write(port.get(), "", 0) == 0) return port;
    }
  }
  fail("there is no serial port to the host");
}

void enter_root(const GuestConfig& config) {
  umask(0);
  const std::string transport = "trans=virtio,version=9p2000.L,msize=512000,";
  mount_at("9p", "/lower", transport + "cache=loose", root_tag, MS_RDONLY);
  mount_at("9p", "/shared", transport + "cache=mmap", shared_tag);
  mount_at("tmpfs", "/changes");
  for (const char* folder : {"/changes/upper", "/changes/work"}) mkdir(folder, 0755);
  mount_at("overlay", "/root", "lowerdir=/lower,upperdir=/changes/upper,workdir=/changes/work");

  // Links in the new root must be followed from inside it, so the shares are taken along as descriptors.
  std::vector<Fd> shares;
  for (std::size_t i = 0; i < config.shares.size(); ++i) {
    shares.emplace_back(check(open(fmt::format("/shared/{}", i).c_str(), O_PATH | O_CLOEXEC), "open {}",
                              config.shares[i].native()));
  }
  // As switch_root does. After a plain chroot, the kernel would refuse the workload user namespaces.
  check(chdir("/root") < 0 || mount(".", "/", nullptr, MS_MOVE, nullptr) < 0 ? -1 : chroot("."),
        "enter the new root");
  umask(022);
  mount_system_folders();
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
  if (config.start.root_is_writable) fs::create_directories(config.workspace);
  if (!config.start.root_is_writable)
    check(mount(nullptr, "/", nullptr, MS_REMOUNT | MS_BIND | MS_RDONLY, nullptr), "make the root read-only");
  check(sethostname(config.hostname.data(), config.hostname.size()), "set the hostname");
}

}  // namespace pvisor::sandbox
