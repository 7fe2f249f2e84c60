#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "pvisor/base/error.hpp"
#include "pvisor/event/signals.hpp"
#include "pvisor/launcher/executor/ways_in.hpp"
#include "pvisor/launcher/run/launch.hpp"
#include "pvisor/os/process.hpp"
#include "pvisor/os/sockets.hpp"

namespace pvisor::launcher {
namespace {

/// Stays with a guest that we did not start, until it leaves or we are told to.
class Vigil {
 public:
  explicit Vigil(Run& session)
      : session_(session),
        timeout_(session.reactor()),
        signals_(session.reactor(), std::array{SIGINT, SIGTERM, SIGHUP, SIGPIPE}, [this](int signal) {
          if (signal != SIGPIPE && (signal != SIGHUP || !is_ignored(SIGHUP))) cancel(128 + signal);
        }) {
    session.record().network_interception.link_only = true;
    session.on_link_closed = [this] { guest_left(); };
  }

  void guest_left() {
    if (!exit_code_) exit_code_ = 0;
    session_.reactor().stop();
  }

  void keep() {
    if (const auto limit = session_.settings().timeout)
      timeout_.start(*limit, [this] { cancel(exit_code::timed_out); });
    while (!exit_code_ && !session_.engine_is_lost()) session_.reactor().run();
    session_.end(exit_code_.value_or(0), exit_code_.value_or(0) != 0);
  }

 private:
  void cancel(int exit_code) {
    if (!exit_code_) exit_code_ = exit_code;
    session_.cut_short();
    session_.reactor().stop();
  }

  Run& session_;
  Timer timeout_;
  Signals signals_;
  std::optional<int> exit_code_;
};

/// Listens on a path that only this user can connect to, and removes it afterwards.
class VmmSocket {
 public:
  explicit VmmSocket(Path path) : path_(std::move(path)) {
    // A socket that nobody listens on was left by a pvisor that was killed. A datagram finds that out unseen.
    if (std::filesystem::is_socket(path_) && !connect_to_path(path_, SOCK_DGRAM) && errno == ECONNREFUSED)
      unlink(path_.c_str());
    const mode_t mask = umask(077);
    socket = listen_on_path(path_);
    umask(mask);
    if (!socket)
      fail("cannot listen on {}: {}; choose a path that is not in use", path_.native(), error_text(errno));
  }
  VmmSocket(const VmmSocket&) = delete;
  ~VmmSocket() { unlink(path_.c_str()); }

  Fd socket;

 private:
  Path path_;
};

}  // namespace

record::RunRecord attach_to_socket(const Settings& settings, const Path& path) {
  check_for_attach(settings);
  Reactor reactor;
  Run session(reactor, settings, "vm");
  session.record().command = {"attach", "--socket", path};
  return session.conduct([&] {
    Vigil vigil(session);
    session.start(record::Driver::vm);
    session.begin();
    VmmSocket place(path);
    Watch listener(reactor, std::move(place.socket));
    listener.whenever_readable([&] {
      Fd link = accept_from(listener.fd());
      if (!link) return;
      listener = {};
      session.attach(control::Kind::attach_stream, descriptors(std::move(link)));
      session.settle();
    });
    vigil.keep();
  });
}

record::RunRecord attach_to_process(const Settings& settings, pid_t process) {
  check_for_attach(settings);
  Reactor reactor;
  Fd handle(static_cast<int>(syscall(SYS_pidfd_open, process, 0)));
  if (!handle)
    fail("cannot find process {}: {}; give the id of a running container's first process", process,
         error_text(errno));
  Watch end_of_process(reactor, std::move(handle));
  Run session(reactor, settings, "container");
  session.record().command = {"attach", "--pid", std::to_string(process)};
  return session.conduct([&] {
    Message carrier = make_tun_in(reactor, process, settings.mtu);
    Vigil vigil(session);
    session.start(record::Driver::netns);
    attach_tun(session, carrier);
    session.begin();
    end_of_process.when_readable([&] { vigil.guest_left(); });
    vigil.keep();
  });
}

}  // namespace pvisor::launcher
