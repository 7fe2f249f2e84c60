#include "pvisor/lockdown/seccomp_program.hpp"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "pvisor/base/error.hpp"

namespace pvisor {
namespace {

void check_library(int result) {
  if (result < 0) fail("cannot build a seccomp filter: {}", error_text(-result));
}

}  // namespace

SeccompProgram::SeccompProgram(std::uint32_t default_action)
    : context_(seccomp_init(default_action), seccomp_release) {
  check_library(context_ ? seccomp_attr_set(context_.get(), SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS)
                         : -ENOSYS);
}

void SeccompProgram::add(std::uint32_t action, int call, std::initializer_list<scmp_arg_cmp> conditions) {
  if (call < 0) return;
  check_library(seccomp_rule_add_array(context_.get(), action, call, static_cast<unsigned>(conditions.size()),
                                       conditions.begin()));
}

SeccompFilter SeccompProgram::compile() const {
  // libseccomp 2.5 can't pass every flag that we need, so it only compiles.
  const Fd compiled(check(memfd_create("filter", MFD_CLOEXEC), "make room for a seccomp filter"));
  check_library(seccomp_export_bpf(context_.get(), compiled.get()));
  std::array<sock_filter, BPF_MAXINSNS> code;
  const auto size = static_cast<std::size_t>(
      check(pread(compiled.get(), code.data(), sizeof code, 0), "read a seccomp filter"));
  return SeccompFilter({code.begin(), code.begin() + size / sizeof(sock_filter)});
}

int SeccompFilter::load(unsigned flags) const {
  const sock_fprog program{static_cast<unsigned short>(code_.size()), const_cast<sock_filter*>(code_.data())};
  check(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "give up new privileges");
  return static_cast<int>(
      syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags | SECCOMP_FILTER_FLAG_SPEC_ALLOW, &program));
}

}  // namespace pvisor
