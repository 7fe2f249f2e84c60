#pragma once

#include <array>

#include "pvisor/base/address.hpp"
#include "pvisor/base/reactor.hpp"

namespace pvisor {

/// Connects an accepted client to the first of some local endpoints that answers, and copies bytes both ways.
/// A half-close and a reset pass as such.
class Splice {
 public:
  Splice(Reactor& reactor, Fd client, std::vector<Endpoint> servers, Callback leave);

 private:
  struct Side {
    Watch socket;
    ByteQueue unsent;  // To this side.
    bool read_out = false;
  };

  void connect_next();
  void pump(Side& from, Side& to);
  void end(bool reset);

  Reactor& reactor_;
  std::vector<Endpoint> servers_;
  Side client_;
  Side server_;
  Callback leave_;
};

}  // namespace pvisor
