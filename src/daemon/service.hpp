#pragma once

#include "pvisor/base/fd.hpp"

/// What the shared daemon has and a private engine has not: a socket and a service manager.
namespace pvisor::daemon {

/// From systemd if it passed one, and otherwise made at the usual place.
Fd open_control_socket();

void announce_ready();
void announce_stopping();

}  // namespace pvisor::daemon
