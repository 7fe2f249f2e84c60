#pragma once

#include "pvisor/control/sandbox_protocol.hpp"

/// A QEMU machine that runs one command under our own init. QEMU runs in the sandbox that a host run would
/// have.
namespace pvisor::sandbox {

struct VmDescriptors {
  Fd kernel;
  Fd initramfs;

  Fd error_pipe;  ///< Where the console writes why the VM failed.
  Fd init;        ///< A Channel on which init passes `set_host_ports` and `exec` on to the console.

  std::vector<int> numbers() const;
};

/// Where the exports are laid out: a folder that every system has, and that neither QEMU nor the guest needs.
constexpr const char* export_dir = "/dev/shm";

/// In the sandbox's mount namespace: lays out what the guest may see.
void stage_exports(const control::VmSpec& vm);

/// In the sandbox's network namespace: where QEMU will connect for its network card. It takes no socket that
/// is connected already.
Fd listen_for_qemu();

/// Starts QEMU, and behaves as the command in it does: streams, signals and exit code. QEMU is left running.
int run_console(const control::SandboxSpec& spec, VmDescriptors& descriptors);
/// Likewise for `pvisor exec`, whose command is served at the other end of `socket`, in a VM or on the host.
int run_exec_client(Fd socket, const Path& folder, const Strings& command);

}  // namespace pvisor::sandbox
