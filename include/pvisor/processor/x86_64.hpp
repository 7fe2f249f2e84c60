#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <thread>

#include "pvisor/processor/image_field.hpp"

/// Compiles a function also for the wider vector registers that a processor may have.
#define PVISOR_FOR_EACH_VECTOR_SIZE __attribute__((target_clones("avx2", "default")))

namespace pvisor::processor {

constexpr const char* name = "x86-64";
constexpr const char* qemu = "qemu-system-x86_64";
constexpr const char* qemu_package = "qemu-system-x86";
constexpr const char* kernel_package = "linux-image-amd64";
/// Linux never programs the old interrupt controller here, and 6.12 can take a tick from it for a divide
/// error.
constexpr const char* machine = "microvm,acpi=on,rtc=on,pic=off,pit=off,firmware=qboot.rom";
/// Told that it has fast string moves, a guest would copy and clear memory a byte at a time. A fifth level of
/// page tables only slows each miss.
constexpr const char* emulated_model = "max,erms=off,fsrm=off,la57=off";

/// On some nested hosts /dev/kvm opens and no guest ever runs. There /proc/cpuinfo shows neither flag.
inline bool runs_guests(std::string_view cpuinfo) {
  return cpuinfo.find(" vmx") != std::string_view::npos || cpuinfo.find(" svm") != std::string_view::npos;
}

inline std::string kernel_options(bool has_kvm) {
  std::string options = "console=ttyS0 8250.nr_uarts=1 pci=off reboot=t";
  if (has_kvm) return options;
  // An emulated guest reads the host's cycle counter, and may hang trying to time it against an emulated
  // clock.
  const auto sample = [] { return std::pair(std::chrono::steady_clock::now(), __builtin_ia32_rdtsc()); };
  const auto [start, first] = sample();
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  const auto [end, last] = sample();
  const auto kilohertz = (last - first) * 1'000'000 / static_cast<std::uint64_t>((end - start).count());
  return options + " noreplace-smp no_timer_check tsc=reliable tsc_early_khz=" + std::to_string(kilohertz);
}

/// From the start of a kernel image: the text that begins with its version, if the header has any. Nothing if
/// it is no kernel for this processor.
inline std::optional<std::string_view> kernel_header_text(std::string_view image) {
  if (image_part(image, 0x202, 4) != "HdrS") return std::nullopt;
  return image_part(image, 0x200 + image_field(image, 0x20e, 2), 256);
}

/// The kernel itself, which may be compressed.
inline std::string_view kernel_payload(std::string_view image) {
  return image_part(image, (image_field(image, 0x1f1, 1) + 1) * 512 + image_field(image, 0x248, 4),
                    image_field(image, 0x24c, 4));
}

/// Whether QEMU can start an uncompressed payload. Here that takes the PVH entry point.
inline bool boots_directly(std::string_view payload) {
  return payload.find(std::string_view("\x12\0\0\0Xen\0", 8)) != std::string_view::npos;
}

}  // namespace pvisor::processor
