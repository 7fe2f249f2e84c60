#include "pvisor/base/error.hpp"
#include "pvisor/event/signals.hpp"
#include "pvisor/launcher/executor/executors.hpp"
#include "pvisor/launcher/run/launch.hpp"

namespace pvisor::launcher {

record::RunRecord run(const Settings& settings) {
  check_for_run(settings);
  Job job{.inheritance = Inheritance::take()};
  // Blocked, not ignored, so that the workload gets it as the caller had it.
  const sigset_t broken_pipe = signal_set(std::array{SIGPIPE});
  sigprocmask(SIG_BLOCK, &broken_pipe, nullptr);

  Reactor reactor;
  Run session(reactor, settings, name_of(settings.executor));
  job.workspace = session.workspace();
  job.policy = session.spec().policy;
  return session.conduct([&] {
    if (settings.executor == Executor::vm) return run_in_vm(session, std::move(job));
    if (settings.executor == Executor::container) return run_in_container(session, std::move(job));
    run_on_host(session, std::move(job));
  });
}

}  // namespace pvisor::launcher
