
#include <unistd.h>

#include "pvisor/launcher/executor/executor.hpp"
#include "pvisor/launcher/plan/environment.hpp"
#include "pvisor/launcher/plan/guest_files.hpp"
#include "pvisor/launcher/presets/outside.hpp"
#include "pvisor/launcher/vm_image/vm_host.hpp"
#include "pvisor/os/places.hpp"
#include "pvisor/os/process.hpp"

namespace pvisor::launcher {
namespace {

/// What a package manager needs of the system's own files, such as its locks, is often for root's eyes only.
Strings unreadable_below(const Path& root) {
  namespace fs = std::filesystem;
  Strings found;
  std::error_code gone;
  for (const char* top : {"etc", "var", "root"}) {
    const auto note = [&](const fs::directory_entry& entry) {
      if (!entry.is_symlink(gone) && access(entry.path().c_str(), R_OK) < 0 && errno == EACCES)
        found.push_back("/" + entry.path().lexically_relative(root).native() +
                        (entry.is_directory(gone) ? "/" : ""));
    };
    note(fs::directory_entry(root / top, gone));
    for (fs::recursive_directory_iterator
             entry(root / top, fs::directory_options::skip_permission_denied, gone),
         end;
         entry != end; entry.increment(gone)) {
      if (entry.depth() == 3 || entry->path() == root / "var/tmp") entry.disable_recursion_pending();
      note(*entry);
    }
  }
  return found;
}

void add_roots_programs(Strings& environment) {
  for (std::string& entry : environment)
    entry += variable_name(entry) == "PATH" ? ":/usr/local/sbin:/usr/sbin:/sbin" : "";
}

control::VmSpec vm_spec(const LaunchRequest& request, const VmHost& host) {
  const Settings& settings = request.settings;

  control::VmSpec vm{
      .qemu = host.qemu,
      .virtiofsd = host.virtiofsd,
      .most_inodes = host.most_inodes,
      .has_kvm = host.has_kvm,
      .memory_mib = settings.memory_mib.value_or(2048),
      .cpus = settings.cpus.value_or(1),
      .mtu = settings.network == NetworkMode::off ? std::uint16_t{0} : settings.mtu,
      .rootfs = settings.rootfs,

      .files = request.system_files(),
      .has_terminal = request.caller.terminal && isatty(STDOUT_FILENO) == 1,
      .as_root = settings.as_root,
      .unreadable = settings.as_root ? unreadable_below(settings.rootfs.value_or("/")) : Strings(),
      .modules = host.modules};
  for (const Publication& publication : settings.publish) vm.published_ports.push_back(publication.port);
  if (settings.rootfs)
    std::erase_if(vm.files, [](const auto& file) {
      return file.first != "/etc/resolv.conf" && file.first != "/etc/hosts";
    });
  return vm;
}

}  // namespace

Launch launch_in_vm(const LaunchRequest& request) {
  const Settings& settings = request.settings;
  control::SandboxSpec spec = request.sandbox_spec();

  if (settings.rootfs && !std::filesystem::is_directory(*settings.rootfs))
    throw failure("--rootfs {} is not a folder", settings.rootfs->native())
        .with_remedy("name one that holds a system");
  VmHost host = find_vm_host(settings.kernel, path_outside(workload_places(request.workspace)));
  spec.vm = vm_spec(request, host);

  Launch launch{.interception = {.accelerator = host.has_kvm ? "kvm" : "tcg"}};
  launch.interception.allowed_unix_sockets.assign(spec.allowed_sockets.begin(), spec.allowed_sockets.end());
  std::vector<Fd> link;
  // QEMU runs in the sandbox that a host run would have, with no network in it at all.
  with_best_mounts(settings.rootfs ? Renderer::View::shared_only : Renderer::View::all_from_a_vm,
                   [&](const Renderer& renderer) {
                     const PlannedFiles& planned = request.files.prepare(renderer);
                     spec.files = planned.plan;
                     spec.vm->shared = planned.shared;
                     spec.environment = request.environment();
                     if (settings.as_root) add_roots_programs(spec.environment);

                     at_place("the VM's sandbox cannot be made", [&] {
                       launch.sandbox =
                           std::make_unique<SandboxHandle>(request.reactor, control::Isolation::namespaces);
                       link = launch.sandbox->prepare(
                           spec, descriptors(duplicate(host.kernel.get()), duplicate(host.initramfs.get())));
                     });
                   });
  if (spec.vm->mtu != 0) {
    launch.attachments.push_back({control::Kind::attach_vhost_user, std::move(link)});
    launch.interception.driver = record::Driver::vm;
  }
  if (!host.has_kvm && !settings.quiet)
    launch.notices.emplace_back(
        "KVM is not usable here, so the VM runs under emulation (tcg), which is slower");
  return launch;
}

}  // namespace pvisor::launcher
