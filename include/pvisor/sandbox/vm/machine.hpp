#pragma once

#include <map>

#include "pvisor/base/text.hpp"
#include "pvisor/os/files.hpp"

/// A QEMU microvm that runs one command under our own init.
namespace pvisor::sandbox {

struct Hardware {
  Path qemu;
  bool has_kvm = false;
  std::string kernel_version;
  // Open, since the cache that they are in is hidden inside the sandbox.
  Fd kernel;
  Fd initramfs;
};

struct Machine {
  Hardware hardware;
  std::uint64_t memory_mib = 0;
  std::uint64_t cpus = 0;
  std::uint16_t mtu = 0;
  std::optional<Path> rootfs;
  std::vector<Path> shared;  ///< Writable, at the same paths.
  Strings command;
  Strings environment;
  Path workspace;
  std::map<Path, std::string> files;
  std::vector<std::uint16_t> host_ports;
  bool has_terminal = false;
  Fd link;        ///< None without a network.
  Fd error_pipe;  ///< Where the operator writes why the VM failed.

  std::vector<int> descriptors() const;
};

/// In the sandbox's mount namespace: lays out what the guest may see.
void stage_exports(const Machine& machine);
/// Starts QEMU, and behaves as the command in it does: streams, signals and exit code. QEMU is left running.
int run_console(const Machine& machine);

}  // namespace pvisor::sandbox

namespace pvisor::launcher {

/// Finds QEMU and a kernel, and fills the cache if need be. An error names the package to install.
sandbox::Hardware find_hardware(const std::optional<Path>& kernel);

}  // namespace pvisor::launcher
