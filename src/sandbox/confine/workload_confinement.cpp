#include "pvisor/sandbox/confine/workload_confinement.hpp"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "file_rules.hpp"
#include "pvisor/base/error.hpp"
#include "pvisor/lockdown/landlock.hpp"
#include "pvisor/lockdown/seccomp_program.hpp"
#include "pvisor/os/namespaces.hpp"
#include "pvisor/sandbox/file_calls/attributes.hpp"
#include "pvisor/sandbox/file_calls/owners.hpp"
#include "pvisor/sandbox/file_calls/renames.hpp"

namespace pvisor::sandbox {
namespace {

/// Root keeps what it needs to install packages and change user. Nobody keeps power over networks, mounts or
/// other processes. With no new privileges, no program can get back what is dropped here.
void drop_capabilities() {
  std::uint32_t kept = 0;
  for (const int capability :
       {CAP_CHOWN, CAP_DAC_OVERRIDE, CAP_FOWNER, CAP_FSETID, CAP_KILL, CAP_SETGID, CAP_SETUID,
        CAP_NET_BIND_SERVICE, CAP_SYS_CHROOT, CAP_AUDIT_WRITE, CAP_SETFCAP}) {
    kept |= geteuid() == 0 ? 1U << capability : 0;
  }
  keep_only_capabilities(kept);
}

void close_side_doors(SeccompProgram& program) {
  // A ring makes socket calls that no filter sees.
  for (const int call : {SCMP_SYS(io_uring_setup), SCMP_SYS(io_uring_enter), SCMP_SYS(io_uring_register)})
    program.add(SCMP_ACT_ERRNO(ENOSYS), call);
  // The first has the host's helper look a name up. The second opens a file past the mounts that cover it.
  for (const int call : {SCMP_SYS(request_key), SCMP_SYS(open_by_handle_at)})
    program.add(SCMP_ACT_ERRNO(EPERM), call);
  // These type into the caller's shell.
  for (const unsigned request : std::initializer_list<unsigned>{TIOCSTI, TIOCLINUX})
    program.add(SCMP_ACT_ERRNO(EPERM), SCMP_SYS(ioctl), {equals(1, request)});
  // Once ours had gone, a supervisor of the workload's own could approve its calls.
  program.add(SCMP_ACT_ERRNO(EBUSY), SCMP_SYS(seccomp), {has_flag(1, SECCOMP_FILTER_FLAG_NEW_LISTENER)});
  // A Unix datagram socket can send to any path without a connect. SOCK_RAW is another name for it.
  program.add(SCMP_ACT_NOTIFY, SCMP_SYS(socketpair), {has_bits(1, 0xe, SOCK_DGRAM)});
  for (const int call : {SCMP_SYS(connect), SCMP_SYS(listen)}) program.add(SCMP_ACT_NOTIFY, call);
}

/// A process outside may pass in a socket of the host's. These are the calls, besides connect and listen,
/// that could aim one.
void guard_passed_sockets(SeccompProgram& program, std::uint64_t sendmsg_token) {
  // With Fast Open, a send connects. This is the kernel's answer where Fast Open is switched off.
  for (const auto& [call, flags] :
       {std::pair(SCMP_SYS(sendto), 3U), {SCMP_SYS(sendmsg), 2U}, {SCMP_SYS(sendmmsg), 3U}})
    program.add(SCMP_ACT_ERRNO(EOPNOTSUPP), call, {has_flag(flags, MSG_FASTOPEN)});
  program.add(SCMP_ACT_NOTIFY, SCMP_SYS(sendto), {has_bits(3, MSG_FASTOPEN, 0), {4, SCMP_CMP_NE, 0, 0}});
  program.add(SCMP_ACT_NOTIFY, SCMP_SYS(sendmsg),
              {has_bits(2, MSG_FASTOPEN, 0), {5, SCMP_CMP_NE, sendmsg_token, 0}});
  program.add(SCMP_ACT_NOTIFY, SCMP_SYS(sendmmsg), {has_bits(3, MSG_FASTOPEN, 0)});
  program.add(SCMP_ACT_NOTIFY, SCMP_SYS(bind));
}

void add_namespace_rules(SeccompProgram& program) {
  for (const auto& [call, first] : geteuid() == 0 ? std::span<const OwnerCall>() : owner_calls) {
    program.add(SCMP_ACT_NOTIFY, call, {{first, SCMP_CMP_NE, geteuid(), 0}});
    program.add(SCMP_ACT_NOTIFY, call, {{first + 1, SCMP_CMP_NE, getegid(), 0}});
  }
  program.add(SCMP_ACT_NOTIFY, SCMP_SYS(socket), {equals(0, AF_UNIX), has_bits(1, 0xe, SOCK_DGRAM)});
  // Other families, vsock above all, pay no heed to a network namespace.
  program.add(SCMP_ACT_ERRNO(EAFNOSUPPORT), SCMP_SYS(socket), {{0, SCMP_CMP_GT, AF_NETLINK, 0}});
  for (unsigned family = AF_INET + 1; family < AF_NETLINK; ++family) {
    if (family != AF_INET6) program.add(SCMP_ACT_ERRNO(EAFNOSUPPORT), SCMP_SYS(socket), {equals(0, family)});
  }
}

void add_broker_rules(SeccompProgram& program) {
  for (const int call : {SCMP_SYS(socket), SCMP_SYS(getsockname), SCMP_SYS(getpeername), SCMP_SYS(recvmsg),
                         SCMP_SYS(recvmmsg)})
    program.add(SCMP_ACT_NOTIFY, call);
  program.add(SCMP_ACT_NOTIFY, SCMP_SYS(recvfrom), {{4, SCMP_CMP_NE, 0, 0}});
  for (const unsigned option : std::initializer_list<unsigned>{SO_ERROR, SO_TYPE, SO_DOMAIN, SO_PROTOCOL})
    program.add(SCMP_ACT_NOTIFY, SCMP_SYS(getsockopt), {equals(1, SOL_SOCKET), equals(2, option)});
  // glibc asks for an error queue at each lookup. The broker's sockets have none, so that is spared the trip.
  for (const auto& [level, error_queue] :
       {std::pair<unsigned, unsigned>(IPPROTO_IP, IP_RECVERR), {IPPROTO_IPV6, IPV6_RECVERR}}) {
    program.add(SCMP_ACT_ERRNO(0), SCMP_SYS(setsockopt),
                {equals(1, level), {2, SCMP_CMP_EQ, error_queue, 0}});
    program.add(SCMP_ACT_NOTIFY, SCMP_SYS(setsockopt), {equals(1, level), {2, SCMP_CMP_NE, error_queue, 0}});
    program.add(SCMP_ACT_NOTIFY, SCMP_SYS(getsockopt), {equals(1, level)});
  }
  for (const int call : {SCMP_SYS(getsockopt), SCMP_SYS(setsockopt)}) {
    program.add(SCMP_ACT_NOTIFY, call, {equals(1, IPPROTO_UDP)});
    for (const unsigned option : std::initializer_list<unsigned>{SO_REUSEADDR, SO_REUSEPORT})
      program.add(SCMP_ACT_NOTIFY, call, {equals(1, SOL_SOCKET), equals(2, option)});
  }

  program.add(SCMP_ACT_ERRNO(EPERM), SCMP_SYS(setns));
  program.add(SCMP_ACT_ERRNO(ENOSYS),
              SCMP_SYS(clone3));  // Its flags are behind a pointer. libc falls back to clone.
  // Without a user namespace of its own, the workload lacks the capability to make any other.
  for (const int call : {SCMP_SYS(clone), SCMP_SYS(unshare)})
    program.add(SCMP_ACT_ERRNO(EPERM), call, {has_flag(0, CLONE_NEWUSER)});
  // The supervisor could not read the calls of a process that had done this, as ssh-agent and gpg do.
  program.add(SCMP_ACT_ERRNO(0), SCMP_SYS(prctl), {equals(0, PR_SET_DUMPABLE), equals(1, 0)});
}

void add_file_rules(SeccompProgram& program, const control::SandboxSpec& spec) {
  if (!spec.files.is_confined()) return;
  // The kernel's keyrings hold Kerberos tickets and passwords.
  for (const int call : {SCMP_SYS(keyctl), SCMP_SYS(add_key)}) program.add(SCMP_ACT_ERRNO(ENOSYS), call);
  if (!spec.files.overlays.empty()) {
    for (const int call : rename_calls) program.add(SCMP_ACT_NOTIFY, call);
  }
  if (!spec.files.covered_files.empty()) {
    program.add(SCMP_ACT_NOTIFY, SCMP_SYS(unlink));
    // A program that empties a tree names each file by its folder, and is spared the detour. QEMU always
    // does.
    program.add(SCMP_ACT_NOTIFY, SCMP_SYS(unlinkat),
                {spec.vm ? equals(2, 0) : equals(0, static_cast<std::uint32_t>(AT_FDCWD))});
  }
  if (spec.isolation != control::Isolation::broker) return;
  for (const AttributeCall& call : attribute_calls()) program.add(SCMP_ACT_NOTIFY, call.number);
  for (const int call : newer_attribute_calls) program.add(SCMP_ACT_ERRNO(ENOSYS), call);
  if (landlock_covers_truncate()) return;
  // To Landlock these only read the file that they empty.
  for (const auto& [call, flags] : {std::pair(SCMP_SYS(open), 1U), {SCMP_SYS(openat), 2U}}) {
    for (const unsigned access : std::initializer_list<unsigned>{O_RDONLY, O_ACCMODE})
      program.add(SCMP_ACT_ERRNO(EACCES), call, {has_bits(flags, O_ACCMODE | O_TRUNC, access | O_TRUNC)});
  }
  program.add(SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(openat2));
}

}  // namespace

Confinement confine_workload(const control::SandboxSpec& spec) {
  if (spec.isolation == control::Isolation::none) return {};
  drop_capabilities();
  std::uint64_t sendmsg_token = 0;
  check(getentropy(&sendmsg_token, sizeof sendmsg_token), "get random bytes");
  SeccompProgram program(SCMP_ACT_ALLOW);
  close_side_doors(program);
  add_file_rules(program, spec);
  // No descriptor can reach a VM's guest, and QEMU sends every frame with sendmsg.
  if (!spec.vm) guard_passed_sockets(program, sendmsg_token);
  if (spec.isolation == control::Isolation::namespaces) {
    add_namespace_rules(program);
  } else {
    add_broker_rules(program);
    enter_landlock_domain(spec.files);
  }
  // Without the second flag, a signal could make a call start again after the supervisor had carried it out.
  constexpr unsigned flags = SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
  // From Linux 7.4. Without it, a signal that comes before the supervisor takes a call gives EINTR.
  constexpr unsigned restart_before_receive = 1U << 6;
  const SeccompFilter filter = program.compile();
  Fd listener(filter.load(flags | restart_before_receive));
  if (!listener && errno == EINVAL) listener.reset(filter.load(flags));
  if (!listener && errno == EBUSY) {
    throw failure(
        "this process is under a seccomp supervisor already, such as another pvisor, and cannot have two")
        .with_remedy("run pvisor outside the other supervisor, or use --overlaynet proxy inside it");
  }
  if (!listener && errno == EINVAL) fail("this kernel's seccomp is too old");
  check(listener.get(), "install a seccomp filter");
  return {std::move(listener), sendmsg_token};
}

}  // namespace pvisor::sandbox
