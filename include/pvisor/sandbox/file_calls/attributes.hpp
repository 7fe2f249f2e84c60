#pragma once

#include <array>
#include <span>

#include "pvisor/control/file_plan.hpp"
#include "pvisor/sandbox/supervisor/system_call.hpp"

/// Landlock has no say over a file's mode, owner, times or extended attributes, nor over its length before
/// Linux 6.2. Under the broker the supervisor makes those calls, on files that the plan lets be written.
namespace pvisor::sandbox {

struct AttributeCall {
  /// How the first arguments name the file.
  enum class Form { path, link, descriptor, at, at_with_flags };

  int number;
  Form form;
  /// Makes the call on `file`. `first` is the index of the argument that follows the file's name.
  Result (*make)(const SystemCall& call, const Fd& file, std::size_t first);
};
std::span<const AttributeCall> attribute_calls();
/// fchmodat2, setxattrat, removexattrat and file_setattr. Told that they don't exist, programs use the
/// others.
inline constexpr std::array newer_attribute_calls{452, 463, 466, 469};

/// False if the call is not one of these.
bool change_attribute(const SystemCall& call, const control::FilePlan& plan);

}  // namespace pvisor::sandbox
