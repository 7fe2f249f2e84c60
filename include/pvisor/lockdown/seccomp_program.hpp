#pragma once

#include <linux/filter.h>
#include <seccomp.h>

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <vector>

#include "pvisor/os/fd.hpp"

namespace pvisor {

/// Compares the low half of an argument, which is all that the kernel reads of an int.
constexpr scmp_arg_cmp has_bits(unsigned argument, std::uint32_t mask, std::uint32_t value) {
  return {argument, SCMP_CMP_MASKED_EQ, mask, value};
}
constexpr scmp_arg_cmp equals(unsigned argument, std::uint32_t value) {
  return has_bits(argument, ~0U, value);
}
constexpr scmp_arg_cmp has_flag(unsigned argument, std::uint32_t flag) {
  return has_bits(argument, flag, flag);
}

/// A filter that is ready to be applied.
class SeccompFilter {
 public:
  explicit SeccompFilter(std::vector<sock_filter> code) : code_(std::move(code)) {}

  /// Applies it to this process, for good. Returns what seccomp(2) does.
  int load(unsigned flags = 0) const;

 private:
  std::vector<sock_filter> code_;
};

/// The rules of a seccomp filter for the native ABI. A call through any other kills the process.
class SeccompProgram {
 public:
  explicit SeccompProgram(std::uint32_t default_action);

  /// SCMP_SYS gives a negative number for a call that this processor lacks, which needs no rule.
  void add(std::uint32_t action, int call, std::initializer_list<scmp_arg_cmp> conditions = {});
  SeccompFilter compile() const;

 private:
  std::unique_ptr<void, void (*)(void*)> context_;
};

}  // namespace pvisor
