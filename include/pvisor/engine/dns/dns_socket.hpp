#pragma once

#include "pvisor/engine/dns/nameserver.hpp"
#include "pvisor/event/reactor.hpp"

namespace pvisor::engine {

/// Answers DNS on a UDP socket bound to every address of the guest's loopback, which no link reaches. A
/// resolver that was never pointed at us, or that falls back to 127.0.0.1, ends up here.
class DnsSocket : public Operation {
 public:
  DnsSocket(Reactor& reactor, Nameserver& nameserver, Fd socket);

 private:
  void receive();

  Nameserver& nameserver_;
  Watch socket_;
  Lifetime lifetime_;
};

}  // namespace pvisor::engine
