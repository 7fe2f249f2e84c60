#include "engine_process.hpp"

#include "pvisor/base/error.hpp"
#include "pvisor/engine/daemon/engine.hpp"
#include "pvisor/engine/egress/local_subnet_cache.hpp"
#include "pvisor/event/signals.hpp"

namespace pvisor::engine {

int run_engine(Fd launcher, const control::Greeting& greeting, const SeccompFilter& filter,
               DecisionLog* log) {
  using namespace std::chrono_literals;
  Reactor reactor;
  LocalSubnetCache local(reactor);
  const auto host_network = [&] {
    return HostNetwork{make_ares_resolver(reactor), make_socket_connector(reactor),
                       [&] { return local.get(); }};
  };
  const auto on_event = [log](const std::string& run_id, const record::Event& event) {
    if (log != nullptr) log->write(run_id, event);
  };
  Engine engine(reactor, std::move(launcher), {greeting, host_network, on_event, [&] { reactor.stop(); }});
  Timer patience(reactor);
  const auto stop = [&](std::string_view why) {
    engine.stop(why);
    patience.start(5s, [&] { reactor.stop(); });  // For a launcher that is stopped and reads nothing.
  };
  const Signals signals(reactor, std::array{SIGTERM, SIGINT, SIGHUP},
                        [&](int /*signal*/) { stop("pvisord was stopped"); });
  check(filter.load(), "confine the engine");

  // Never touched, so it costs no memory. It leaves room to reset the flows and report.
  auto reserve = std::make_optional<Block>(std::size_t{1} << 20);
  try {
    reactor.run(50us);
    _exit(0);
  } catch (const std::bad_alloc&) {
    reserve.reset();
    stop("the engine ran out of memory");
  } catch (const std::exception& error) {
    stop(fmt::format("the engine failed: {}", error.what()));
  }
  reactor.run();
  _exit(1);
}

}  // namespace pvisor::engine
