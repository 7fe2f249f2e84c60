#include "pvisor/base/error.hpp"
#include "pvisor/event/signals.hpp"
#include "pvisor/launcher/executor/executors.hpp"
#include "pvisor/launcher/run/launch.hpp"

namespace pvisor::launch {

record::RunRecord run(const config::Settings& settings) {
  config::check_for_run(settings);
  Job job{.inheritance = Inheritance::take()};
  // Blocked, not ignored, so that the workload gets it as the caller had it.
  const sigset_t broken_pipe = signal_set(std::array{SIGPIPE});
  sigprocmask(SIG_BLOCK, &broken_pipe, nullptr);

  Reactor reactor;
  Session session(reactor, settings, name_of(settings.executor));
  job.workspace = session.workspace();
  job.policy = session.spec().policy;
  return session.conduct([&] {
    if (settings.executor == config::Executor::vm) return run_in_vm(session, std::move(job));
    if (settings.executor == config::Executor::container) return run_in_container(session, std::move(job));
    run_on_host(session, std::move(job));
  });
}

}  // namespace pvisor::launch
