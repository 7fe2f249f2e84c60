#include <malloc.h>
#include <unistd.h>

#include "decision_log.hpp"
#include "pvisor/base/error.hpp"
#include "pvisor/engine/daemon/confinement.hpp"
#include "pvisor/engine/daemon/engine.hpp"
#include "pvisor/engine/egress/local_subnet_cache.hpp"
#include "pvisor/event/listener.hpp"
#include "pvisor/event/signals.hpp"
#include "pvisor/os/console.hpp"
#include "pvisor/os/process.hpp"
#include "pvisor/os/sockets.hpp"
#include "service.hpp"

namespace pvisor::engine {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view help = R"(Usage: pvisord

Be the network of this user's pvisor runs. It listens on $XDG_RUNTIME_DIR/pvisor/control.sock, or on a
socket from systemd. It is optional: when none listens, each run starts an engine of its own.

Options:
  --version   Print the version
  --help      Print this help

Example:
  systemctl --user enable --now pvisord.socket
)";

/// A private engine serves the one launcher on descriptor 3, and ends with it.
int serve(bool shared) {
  raise_descriptor_limit();
  std::signal(SIGPIPE, SIG_IGN);
  // Buffers come and go with every burst. Mapping and trimming each would cost more than copying it.
  mallopt(M_MMAP_THRESHOLD, 4 << 20);
  mallopt(M_TRIM_THRESHOLD, 8 << 20);

  Reactor reactor;
  LocalSubnetCache own(reactor);
  std::optional<DecisionLog> log;
  std::optional<ServiceNotifier> notifier;
  std::optional<Listener> listener;
  Engine engine(reactor, {.greeting = control::Greeting::own(),
                          .outside =
                              [&] {
                                return Egress::Outside{make_ares_resolver(reactor),
                                                       make_socket_connector(reactor),
                                                       [&] { return own.get(); }};
                              },
                          .on_event =
                              [&](const std::string& run_id, const record::Event& event) {
                                if (log) log->write(run_id, event);
                              },
                          .on_idle =
                              [&] {
                                if (!listener) return reactor.stop();
                                reactor.post([] { malloc_trim(0); });
                              }});
  Timer patience(reactor);
  const Signals signals(reactor, std::array{SIGTERM, SIGINT, SIGHUP}, [&](int /*signal*/) {
    if (notifier) notifier->stopping();
    listener.reset();
    engine.stop();
    patience.start(5s, [&] { reactor.stop(); });  // For a launcher that is stopped and reads nothing.
  });
  if (shared) {
    log.emplace();
    notifier.emplace();
    listener.emplace(reactor, open_control_socket(), [&](Fd launcher) {
      if (peer_is_same_user(launcher.get())) engine.serve(std::move(launcher));
    });
  }
  confine_engine();
  if (notifier) {
    notifier->ready();
  } else {
    engine.serve(Fd(3));
  }
  reactor.run(50us);
  _exit(0);
}

}  // namespace
}  // namespace pvisor::engine

int main(int count, char** arguments) {
  using namespace pvisor;
  const std::string_view option = count > 1 ? arguments[1] : "";
  if (count == 1 || (count == 2 && option == "--private"))
    exit_with([&] { return engine::serve(count == 1); });
  if (option == "--help" || option == "-h") exit_with([] { return print(engine::help); });
  if (option == "--version") exit_with([] { return print("pvisord " PVISOR_VERSION "\n"); });
  tell_user(fmt::format("pvisord takes no argument '{}'; see `pvisord --help`", option));
  return exit_code::usage;
}
