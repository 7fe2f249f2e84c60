#include "executors.hpp"
#include "pvisor/base/error.hpp"
#include "pvisor/base/signals.hpp"
#include "pvisor/base/sockets.hpp"
#include "pvisor/launch/launch.hpp"

namespace pvisor::launch {

using control::Kind;

std::uint16_t start_with_proxy(Session& session) {
  Fd listener = listen_on({loopback_v4});
  check(listener.get(), "listen on loopback for the proxy");
  const std::uint16_t port = local_endpoint(listener.get()).value().port;
  session.start(record::Driver::proxy);
  session.attach(Kind::attach_proxy, descriptors(std::move(listener)));
  return port;
}

void attach_tun(Session& session, Message& carrier) {
  session.attach(Kind::attach_tun, descriptors(carrier.take_descriptor(0)));
  if (carrier.descriptors.size() > 1)
    session.attach(Kind::attach_dns, descriptors(carrier.take_descriptor(1), carrier.take_descriptor(2)));
}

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
