#pragma once

#include <string_view>

#include "pvisor/os/fd.hpp"

/// What the shared daemon has and a private engine has not: a socket and a service manager.
namespace pvisor::engine {

/// From systemd if it passed one, and otherwise made at the usual place.
Fd open_control_socket();

/// Tells the log and systemd how the daemon is. It connects at once, since a confined engine could not.
class ServiceNotifier {
 public:
  ServiceNotifier();
  void ready() const;
  void stopping() const;

 private:
  void notify(std::string_view state) const;

  Fd manager_;
};

}  // namespace pvisor::engine
