#include "service.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <spdlog/spdlog.h>
#include <systemd/sd-daemon.h>

#include "pvisor/base/error.hpp"
#include "pvisor/base/places.hpp"
#include "pvisor/base/sockets.hpp"

namespace pvisor::daemon {

Fd open_control_socket() {
  if (sd_listen_fds(1) > 0) return Fd(SD_LISTEN_FDS_START);
  const auto path = places::control_socket();
  if (!path)
    fail(
        "XDG_RUNTIME_DIR is not set, so there is no place for the control socket; `pvisor run` works without "
        "pvisord");
  make_private_directories(path->parent_path());
  // The lock lasts as long as this process, so a socket that nobody has locked is a dead daemon's.
  const int folder =
      check(open(path->parent_path().c_str(), O_RDONLY | O_CLOEXEC), "open {}", path->parent_path().native());
  if (flock(folder, LOCK_EX | LOCK_NB) < 0 || connect_to_path(*path))
    fail("another pvisord is listening on {}; use that one, or stop it first", path->native());
  unlink(path->c_str());
  Fd socket = listen_on_path(*path);
  check(socket.get(), "listen on {}", path->native());
  return socket;
}

void announce_ready() {
  spdlog::info("pvisord {} is ready", PVISOR_VERSION);
  sd_notify(0, "READY=1");
}

void announce_stopping() {
  spdlog::info("stopping");
  sd_notify(0, "STOPPING=1");
}

}  // namespace pvisor::daemon
