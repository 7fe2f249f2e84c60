#include "qemu.hpp"

#include <fcntl.h>
#include <sys/mount.h>
#include <unistd.h>

#include <set>

#include "pvisor/base/clock.hpp"
#include "pvisor/base/error.hpp"
#include "pvisor/base/places.hpp"
#include "pvisor/base/process.hpp"
#include "pvisor/guest/protocol.hpp"
#include "pvisor/sandbox/mounts.hpp"

namespace pvisor::vm {
namespace {

namespace fs = std::filesystem;

/// An emulated guest reads the host's cycle counter, and may hang trying to time it against an emulated
/// clock.
std::uint64_t cycles_per_millisecond() {
  const auto sample = [] { return std::pair(Clock::now(), __builtin_ia32_rdtsc()); };
  const auto [start, first] = sample();
  usleep(20'000);
  const auto [end, last] = sample();
  return (last - first) * 1'000'000 / static_cast<std::uint64_t>((end - start).count());
}

std::string kernel_options(const Hardware& hardware) {
  // The workload is all that is in the guest, so its kernel has nobody to protect from side channels.
  const std::string options =
      "console=ttyS0 loglevel=1 panic=-1 reboot=t mitigations=off random.trust_cpu=on cryptomgr.notests";
  return hardware.has_kvm ? options
                          : fmt::format("{} no_timer_check tsc=reliable tsc_early_khz={}", options,
                                        cycles_per_millisecond());
}

Strings qemu_command(const Machine& machine, const Fd& port) {
  const Hardware& hardware = machine.hardware;
  Strings command{hardware.qemu,
                  "-nodefaults",
                  "-no-user-config",
                  "-no-reboot",
                  "-display",
                  "none",
                  "-serial",
                  "stdio",
                  "-machine",
                  "microvm,acpi=on,rtc=on",
                  "-accel",
                  hardware.has_kvm ? "kvm" : "tcg",
                  "-cpu",
                  hardware.has_kvm ? "host" : "max",
                  "-m",
                  std::to_string(machine.memory_mib),
                  "-smp",
                  std::to_string(machine.cpus),
                  "-global",
                  "virtio-mmio.force-legacy=false",
                  "-kernel",
                  path_of(hardware.kernel),
                  "-initrd",
                  path_of(hardware.initramfs),
                  "-append",
                  kernel_options(hardware),
                  "-chardev",
                  fmt::format("socket,id=port,fd={}", port.get()),
                  "-device",
                  "virtio-serial-device,max_ports=2",
                  "-device",
                  "virtserialport,chardev=port"};
  for (const std::string_view tag : {guest::root_tag, guest::shared_tag}) {
    const char* access = tag == guest::root_tag ? ",readonly=on" : "";
    command.insert(
        command.end(),
        {"-fsdev", fmt::format("local,id={0},path={0},security_model=none,multidevs=remap{1}", tag, access),
         "-device", fmt::format("virtio-9p-device,fsdev={0},mount_tag={0}", tag)});
  }
  if (machine.link) {
    command.insert(command.end(),
                   {"-netdev", fmt::format("stream,id=link,addr.type=fd,addr.str={}", machine.link.get()),
                    "-device", fmt::format("virtio-net-device,netdev=link,host_mtu={}", machine.mtu)});
  }
  return command;
}

}  // namespace

std::vector<int> Machine::descriptors() const {
  std::vector<int> all{hardware.kernel.get(), hardware.initramfs.get(), complaints.get()};
  if (link) all.push_back(link.get());
  return all;
}

std::vector<Path> shared_paths(const Machine& machine) {
  std::set<Path> paths;
  for (const Path& path : machine.shared) paths.insert(fs::canonical(path));
  return {paths.begin(), paths.end()};
}

/// It is the host's mounts that make the root read-only and keep guarded files so. Root in the guest can't
/// undo them.
void stage_exports(const Machine& machine) {
  const Path stage = places::cache();
  sandbox::mount_new("tmpfs", stage, 0, "mode=0755");
  // A guard that is put back during the run must reach the exports too, and nothing may flow the other way.
  const auto propagate = [](const Path& path, unsigned long how) {
    check(mount(nullptr, path.c_str(), nullptr, MS_REC | how, nullptr), "export {}", path.native());
  };
  propagate("/", MS_SHARED);
  propagate(stage, MS_PRIVATE);
  fs::create_directory(stage / guest::shared_tag);
  std::size_t number = 0;
  for (const Path& path : shared_paths(machine)) {
    const bool is_system = path == "/" || is_within(path, "/proc") || is_within(path, "/sys") ||
                           path == "/dev" || path == "/run";
    if (is_system) fail("{} cannot be shared with a VM; run from another folder", path.native());
    const Path place = stage / guest::shared_tag / std::to_string(number++);
    sandbox::make_mount_point(place, path);
    sandbox::bind(path, place);
    propagate(place, MS_SLAVE);
  }
  const Path root = stage / guest::root_tag;
  fs::create_directory(root);
  sandbox::bind(machine.rootfs.value_or("/"), root, sandbox::Access::read_only);
  propagate(root, MS_SLAVE);
  for (const char* left_out : {"proc", "sys", "dev", "run"}) {
    if (fs::is_directory(fs::symlink_status(root / left_out)))
      sandbox::mount_new("tmpfs", root / left_out, MS_RDONLY, "mode=0755");
  }
}

void start_qemu(const Machine& machine, const Fd& port, const Fd& log) {
  spawn([&] {
    setsid();
    silence(STDIN_FILENO);
    dup2(log.get(), STDOUT_FILENO);
    dup2(log.get(), STDERR_FILENO);
    std::vector<int> kept = machine.descriptors();
    kept.push_back(port.get());
    for (const int descriptor : kept) fcntl(descriptor, F_SETFD, 0);
    unblock_all_signals();
    raise_descriptor_limit();
    check(chdir(places::cache().c_str()), "enter the VM's exports");
    return execute(qemu_command(machine, port), {});
  });
}

}  // namespace pvisor::vm
