#pragma once

#include <optional>
#include <string>

#include "pvisor/processor/image_field.hpp"

// x86_64.hpp says what each of these is for.

#define PVISOR_FOR_EACH_VECTOR_SIZE

namespace pvisor::processor {

constexpr const char* name = "arm64";
constexpr const char* qemu = "qemu-system-aarch64";
constexpr const char* qemu_package = "qemu-system-arm";
constexpr const char* kernel_package = "linux-image-arm64";
constexpr const char* machine = "virt,gic-version=max";
/// "max" has pointer authentication, which is very slow to emulate.
constexpr const char* emulated_model = "neoverse-n1";

inline bool runs_guests(std::string_view /*cpuinfo*/) { return true; }

inline std::string kernel_options(bool /*has_kvm*/) { return "console=ttyAMA0"; }

/// Fedora's kernels are in an EFI program that unpacks them.
inline bool is_efi_zboot(std::string_view image) { return image_part(image, 4, 4) == "zimg"; }

inline bool boots_directly(std::string_view payload) { return image_part(payload, 0x38, 4) == "ARM\x64"; }

/// Debian's are plain, and Ubuntu's are gzip files.
inline std::optional<std::string_view> kernel_header_text(std::string_view image) {
  if (!boots_directly(image) && !is_efi_zboot(image) && !image.starts_with("\x1f\x8b")) return std::nullopt;
  return "";
}

inline std::string_view kernel_payload(std::string_view image) {
  return is_efi_zboot(image) ? image_part(image, image_field(image, 8, 4), image_field(image, 12, 4)) : image;
}

}  // namespace pvisor::processor
