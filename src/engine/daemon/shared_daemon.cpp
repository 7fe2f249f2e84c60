#include "shared_daemon.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <set>

#include "confinement.hpp"
#include "engine_process.hpp"
#include "pvisor/base/error.hpp"
#include "pvisor/event/listener.hpp"
#include "pvisor/event/signals.hpp"
#include "pvisor/os/console.hpp"
#include "pvisor/os/process.hpp"
#include "pvisor/os/sockets.hpp"
#include "service.hpp"

namespace pvisor::engine {
namespace {

class SharedDaemon {
 public:
  int run() {
    listener_.emplace(reactor_, open_control_socket(), [this](Fd launcher) {
      if (peer_is_same_user(launcher.get())) start_engine(std::move(launcher));
    });
    const SeccompFilter own_filter = daemon_filter();
    give_up_files();
    check(own_filter.load(), "confine the daemon");
    notifier_.ready();
    reactor_.run();
    return 0;
  }

 private:
  void start_engine(Fd launcher) try {
    engines_.insert(spawn([&, daemon = getpid()] {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      if (getppid() != daemon) return 1;
      close_descriptors_except({launcher.get(), log_.descriptor()});
      return run_engine(std::move(launcher), greeting_, filter_, &log_);
    }));
  } catch (const Error& error) {
    tell_user(error.what());  // The launcher sees the connection close, and starts an engine of its own.
  }

  void on_signal(int signal) {
    for (pid_t ended = 0; (ended = waitpid(-1, nullptr, WNOHANG)) > 0;) engines_.erase(ended);
    if (signal != SIGCHLD && listener_) {
      notifier_.stopping();
      listener_.reset();
      for (const pid_t engine : engines_) kill(engine, SIGTERM);
      patience_.start(std::chrono::seconds(6), [this] { reactor_.stop(); });  // For one that is stopped.
    }
    if (!listener_ && engines_.empty()) reactor_.stop();
  }

  Reactor reactor_;
  control::Greeting greeting_ = control::Greeting::own();
  SeccompFilter filter_ = engine_filter();
  DecisionLog log_;
  ServiceNotifier notifier_;
  std::optional<Listener> listener_;
  std::set<pid_t> engines_;
  Timer patience_{reactor_};
  Signals signals_{reactor_, std::array{SIGTERM, SIGINT, SIGHUP, SIGCHLD},
                   [this](int signal) { on_signal(signal); }};
};

}  // namespace

int run_shared_daemon() { return SharedDaemon().run(); }

}  // namespace pvisor::engine
