#pragma once

#include <array>

#include "pvisor/base/address.hpp"
#include "pvisor/event/reactor.hpp"

namespace pvisor {

/// Connects an accepted client to the first of some local endpoints that answers, and copies bytes both ways.
/// A half-close and a reset pass as such.
class Splice {
 public:
  Splice(Reactor& reactor, Fd client, std::vector<Endpoint> servers, Callback leave);

  /// Whether the server may have sent something that the client has not been given.
  bool owes_client() const { return client_.socket && !server_.read_out; }
  std::size_t bytes_moved() const { return bytes_moved_; }
  void end(bool reset);

 private:
  struct Side {
    Watch socket;
    ByteQueue unsent;  // To this side.
    bool read_out = false;
  };

  void connect_next();
  void pump(Side& from, Side& to);

  Reactor& reactor_;
  std::size_t bytes_moved_ = 0;
  std::vector<Endpoint> servers_;
  Side client_;
  Side server_;
  Callback leave_;
};

}  // namespace pvisor
