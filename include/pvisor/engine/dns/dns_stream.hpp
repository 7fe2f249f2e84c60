#pragma once

#include "pvisor/engine/dns/nameserver.hpp"
#include "pvisor/event/reactor.hpp"

namespace pvisor::engine {

/// Serves DNS over one stream: each message behind a 2-byte length. It answers one query at a time and reads
/// no more until the reply has gone, so a client that never reads holds one reply.
class DnsStream : public Operation {
 public:
  DnsStream(Reactor& reactor, Nameserver& nameserver, Fd socket, Callback leave);

 private:
  void read();
  void answer_next();
  void write();

  Nameserver& nameserver_;
  Watch socket_;
  Callback leave_;
  ByteQueue input_;
  ByteQueue output_;
  Lifetime lifetime_;
};

}  // namespace pvisor::engine
