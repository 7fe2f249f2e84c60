#include "qemu.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "pvisor/base/error.hpp"
#include "pvisor/os/process.hpp"
#include "pvisor/os/sockets.hpp"
#include "pvisor/processor/processor.hpp"
#include "pvisor/sandbox/vm_init/protocol.hpp"
#include "virtiofsd.hpp"

namespace pvisor::sandbox {
namespace {

constexpr std::string_view link_name = "pvisor-link";

/// Parts of the kernel's start that serve only root, or only test themselves. Under emulation they take a
/// tenth of the time. A kernel ignores a name that it lacks.
constexpr std::string_view without_roots_tools =
    " audit=0 initcall_blacklist="
    // Tracing.
    "ftrace_check_for_weak_functions,trace_eval_init,tracer_init_tracefs,init_blk_tracer,slab_sysfs_init,"
    // Whichever of these is first reads all of the kernel's types, for BPF. The link's route doesn't use
    // CUBIC.
    "btf_module_init,kfunc_init,bpf_rstat_kfunc_init,bpf_key_sig_kfuncs_init,bpf_prog_test_run_init,"
    "bpf_tcp_ca_kfunc_init,cubictcp_register,"
    // Self-tests.
    "crypto_kdf108_init,blake2s_mod_init";

std::string kernel_options(const control::VmSpec& vm) {
  // The workload is all that is in the guest, so its kernel has nobody to protect from side channels,
  // or from what freed memory held.
  return fmt::format(
      "{} loglevel=1 panic=-1 mitigations=off init_on_alloc=0 random.trust_cpu=on cryptomgr.notests{}",
      processor::kernel_options(vm.has_kvm), vm.has_kvm || vm.as_root ? "" : without_roots_tools);
}

Strings qemu_command(const control::VmSpec& vm, const VmDescriptors& descriptors, const ConsoleLinks& console,
                     const Fd& virtiofsd) {
  Strings command{vm.qemu, "-nodefaults", "-no-user-config", "-no-reboot"};
  const auto add = [&](const char* option, const std::string& value) {
    command.insert(command.end(), {option, value});
  };
  add("-display", "none");
  add("-serial", "stdio");
  add("-machine", fmt::format("{},memory-backend=memory", processor::machine));
  // The engine and virtiofsd work on the guest's rings themselves.
  add("-object", fmt::format("memory-backend-memfd,id=memory,size={}M,share=on", vm.memory_mib));
  add("-accel", vm.has_kvm ? "kvm" : "tcg");
  add("-cpu", vm.has_kvm ? "host" : processor::emulated_model);
  add("-m", std::to_string(vm.memory_mib));
  add("-smp", std::to_string(vm.cpus));
  add("-global", "virtio-mmio.force-legacy=false");
  add("-kernel", path_of(descriptors.kernel));
  add("-initrd", path_of(descriptors.initramfs));
  add("-append", kernel_options(vm));
  add("-device", "virtio-serial-device,max_ports=3");
  for (const auto& [number, socket] : {std::pair(message_port, console.messages.get()),
                                       std::pair(connection_port, console.connections.get())}) {
    add("-chardev", fmt::format("socket,id=port{},fd={}", number, socket));
    add("-device", fmt::format("virtserialport,nr={0},chardev=port{0}", number));
  }
  if (virtiofsd) {
    add("-chardev", fmt::format("socket,id=files,fd={}", virtiofsd.get()));
    add("-device", fmt::format("vhost-user-fs-device,chardev=files,tag={}", shared_tag));
  }
  for (const std::string_view tag : {root_tag, shared_tag}) {
    if (virtiofsd && tag == shared_tag) continue;
    const char* access = tag == root_tag ? ",readonly=on" : "";
    add("-fsdev", fmt::format("local,id={0},path={0},security_model=none,multidevs=remap{1}", tag, access));
    add("-device", fmt::format("virtio-9p-device,fsdev={0},mount_tag={0}", tag));
  }
  if (vm.mtu != 0) {
    add("-chardev", fmt::format("socket,id=link,abstract=on,path={}", link_name));
    add("-netdev", "vhost-user,id=link,chardev=link");
    add("-device", fmt::format("virtio-net-device,netdev=link,host_mtu={}", vm.mtu));
  }
  return command;
}

}  // namespace

std::vector<int> VmDescriptors::numbers() const {
  return {kernel.get(), initramfs.get(), error_pipe.get(), init.get()};
}

Fd listen_for_qemu() {
  Fd listener = listen_on_path('\0' + std::string(link_name));
  check(listener.get(), "listen for QEMU");
  return listener;
}

void start_qemu(const control::VmSpec& vm, const VmDescriptors& descriptors, ConsoleLinks console) {
  const Fd virtiofsd = vm.virtiofsd ? start_virtiofsd(vm, console.log) : Fd();
  spawn([&] {
    setsid();
    silence(STDIN_FILENO);
    dup2(console.log.get(), STDOUT_FILENO);
    dup2(console.log.get(), STDERR_FILENO);
    for (const Fd* kept : {&descriptors.kernel, &descriptors.initramfs, &virtiofsd,
                           &std::as_const(console).messages, &std::as_const(console).connections})
      fcntl(kept->get(), F_SETFD, 0);
    unblock_all_signals();
    raise_descriptor_limit();
    check(chdir(export_dir), "enter the VM's exports");
    return execute(qemu_command(vm, descriptors, console, virtiofsd), {});
  });
}

}  // namespace pvisor::sandbox
