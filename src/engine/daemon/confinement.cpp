#include "confinement.hpp"

#include <fcntl.h>
#include <linux/landlock.h>
#include <linux/netlink.h>
#include <linux/sockios.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "pvisor/base/error.hpp"
#include "pvisor/lockdown/landlock.hpp"
#include "pvisor/lockdown/seccomp_program.hpp"

namespace pvisor::engine {

namespace {

SeccompProgram engine_program() {
  // Not a kill: a library that tries a newer call first must be able to fall back.
  SeccompProgram program(SCMP_ACT_ERRNO(ENOSYS));
  for (const int call :
       {// Descriptors and waiting.
        SCMP_SYS(read), SCMP_SYS(write), SCMP_SYS(writev), SCMP_SYS(close), SCMP_SYS(fcntl), SCMP_SYS(lseek),
        SCMP_SYS(poll), SCMP_SYS(ppoll), SCMP_SYS(epoll_ctl), SCMP_SYS(epoll_wait), SCMP_SYS(epoll_pwait),
        SCMP_SYS(timerfd_settime),
        // Sockets.
        SCMP_SYS(connect), SCMP_SYS(accept4), SCMP_SYS(bind), SCMP_SYS(shutdown), SCMP_SYS(sendto),
        SCMP_SYS(sendmsg), SCMP_SYS(recvfrom), SCMP_SYS(recvmsg), SCMP_SYS(getsockopt), SCMP_SYS(setsockopt),
        SCMP_SYS(getsockname), SCMP_SYS(getpeername),
        // Memory.
        SCMP_SYS(brk), SCMP_SYS(munmap), SCMP_SYS(mremap), SCMP_SYS(madvise), SCMP_SYS(futex),
        // The process itself.
        SCMP_SYS(clock_gettime), SCMP_SYS(getrandom), SCMP_SYS(getpid), SCMP_SYS(geteuid), SCMP_SYS(uname),
        SCMP_SYS(sched_yield), SCMP_SYS(rt_sigprocmask), SCMP_SYS(restart_syscall), SCMP_SYS(exit_group)}) {
    program.add(SCMP_ACT_ALLOW, call);
  }
#ifdef __SANITIZE_ADDRESS__
  program.add(SCMP_ACT_ALLOW, SCMP_SYS(sigaltstack));  // It asks before each throw.
#endif
  program.add(SCMP_ACT_ALLOW, SCMP_SYS(mmap), {has_bits(2, PROT_EXEC, 0)});
  program.add(SCMP_ACT_ALLOW, SCMP_SYS(openat), {has_bits(2, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY)});
  // The last is for c-ares, to find the interface of a link-local name server.
  for (const unsigned request :
       std::initializer_list<unsigned>{FIONBIO, SIOCINQ, SIOCOUTQ, SIOCOUTQNSD, SIOCGIFINDEX})
    program.add(SCMP_ACT_ALLOW, SCMP_SYS(ioctl), {equals(1, request)});
  for (const unsigned family : std::initializer_list<unsigned>{AF_INET, AF_INET6})
    program.add(SCMP_ACT_ALLOW, SCMP_SYS(socket), {equals(0, family)});

  for (const unsigned protocol : std::initializer_list<unsigned>{NETLINK_ROUTE, NETLINK_SOCK_DIAG})
    program.add(SCMP_ACT_ALLOW, SCMP_SYS(socket), {equals(0, AF_NETLINK), equals(2, protocol)});
  return program;
}

}  // namespace

void give_up_files() {
  if (landlock_version() > 0) {
    LandlockDomain domain((LANDLOCK_ACCESS_FS_MAKE_SYM << 1U) - 1);
    for (const char* device : {"/dev/null", "/dev/urandom"})
      domain.allow(device, LANDLOCK_ACCESS_FS_READ_FILE);  // For c-ares.
    domain.enter();
  }
}

SeccompFilter engine_filter() { return engine_program().compile(); }

SeccompFilter daemon_filter() {
  SeccompProgram program = engine_program();
  for (const int call : {SCMP_SYS(wait4), SCMP_SYS(kill), SCMP_SYS(getppid), SCMP_SYS(set_robust_list),
                         SCMP_SYS(close_range), SCMP_SYS(epoll_create1), SCMP_SYS(eventfd2),
                         SCMP_SYS(timerfd_create), SCMP_SYS(signalfd4), SCMP_SYS(seccomp)})
    program.add(SCMP_ACT_ALLOW, call);
  for (const unsigned option : std::initializer_list<unsigned>{PR_SET_PDEATHSIG, PR_SET_NO_NEW_PRIVS})
    program.add(SCMP_ACT_ALLOW, SCMP_SYS(prctl), {equals(0, option)});
  program.add(SCMP_ACT_ALLOW, SCMP_SYS(clone), {has_bits(0, CLONE_NEWUSER | CLONE_VM, 0)});
  return program.compile();
}

}  // namespace pvisor::engine
