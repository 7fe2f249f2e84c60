#include "service.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <spdlog/spdlog.h>

#include "pvisor/base/error.hpp"
#include "pvisor/os/places.hpp"
#include "pvisor/os/sockets.hpp"

namespace pvisor::engine {

// systemd's two protocols are a variable each. libsystemd would bring six more libraries to the start of
// every run.

Fd open_control_socket() {
  if (places::variable("LISTEN_PID") == std::to_string(getpid()) && places::variable("LISTEN_FDS"))
    return Fd(3);
  const auto path = places::control_socket();
  if (!path)
    throw failure("XDG_RUNTIME_DIR is not set, so there is no place for the control socket")
        .with_remedy("`pvisor run` works without pvisord");
  make_private_directories(path->parent_path());
  // The lock lasts as long as this process, so a socket that nobody has locked is a dead daemon's.
  const int folder =
      check(open(path->parent_path().c_str(), O_RDONLY | O_CLOEXEC), "open {}", path->parent_path().native());
  if (flock(folder, LOCK_EX | LOCK_NB) < 0 || connect_to_path(*path))
    throw failure("another pvisord is listening on {}", path->native())
        .with_remedy("use that one, or stop it first");
  unlink(path->c_str());
  Fd socket = listen_on_path(*path);
  check(socket.get(), "listen on {}", path->native());
  return socket;
}

ServiceNotifier::ServiceNotifier() {
  if (const auto path = places::variable("NOTIFY_SOCKET"))
    manager_ = connect_to_path(path->starts_with('@') ? '\0' + path->substr(1) : *path, SOCK_DGRAM);
}

void ServiceNotifier::notify(std::string_view state) const {
  if (manager_) send(manager_.get(), state.data(), state.size(), MSG_NOSIGNAL);
}

void ServiceNotifier::ready() const {
  spdlog::info("pvisord {} is ready", PVISOR_VERSION);
  notify("READY=1");
}

void ServiceNotifier::stopping() const {
  spdlog::info("stopping");
  notify("STOPPING=1");
}

}  // namespace pvisor::engine
