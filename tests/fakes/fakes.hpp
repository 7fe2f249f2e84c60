#pragma once

#include <list>
#include <map>

#include "pvisor/engine/egress/egress.hpp"
#include "pvisor/engine/stack/router.hpp"

/// The world around one run, under a test's control. A program that links these has a clock that stands
/// still.
namespace pvisor::fake {

/// Runs all that is ready.
void settle(Reactor& reactor);
/// Moves the clock on in one step, and runs what that makes due.
void pass(Reactor& reactor, Duration time);

class Resolver final : public egress::Resolver {
 public:
  explicit Resolver(Reactor& reactor) : reactor_(reactor) {}
  void configure(const dns::HostSettings& /*settings*/) override {}
  void query(const std::string& name, wire::DnsType type, std::function<void(Result)> done) override;

  /// Of every name that doesn't begin with "missing" or "slow".
  Strings addresses{"11.77.0.10"};
  Strings asked;

 private:
  Reactor& reactor_;
  Lifeline lifeline_;
};

/// Dials nothing. An upstream is one end of a socket pair, and the test has the other.
class Connector final : public egress::Connector {
 public:
  explicit Connector(Reactor& reactor) : reactor_(reactor) {}
  Pending connect(const egress::Permit& permit, std::function<void(egress::Connection)> done) override;

  std::size_t pending() const { return waiting_.size(); }
  /// Each answers the oldest dial.
  Fd succeed();
  void fail();

  std::vector<Endpoint> dialled;

 private:
  struct Dial;

  Reactor& reactor_;
  std::list<Dial*> waiting_;
};

egress::Egress::Outside outside(Reactor& reactor);
policy::Policy allowing(const Strings& targets);

struct Run {
  explicit Run(const Strings& allowed, const Limits& limits = {});

  const record::Counters& counters() const { return ledger.metrics().counters; }

  Reactor reactor;
  record::Ledger ledger;
  Resolver* resolver = nullptr;
  Connector* connector = nullptr;
  egress::Egress egress;
};

ByteString packet_of(wire::Headers headers, Bytes payload);
ByteString packet_of(const wire::Segment& segment);
/// An Ethernet frame behind its length.
ByteString frame_of(Bytes packet);
ByteString dns_query(const std::string& name, wire::DnsType type = wire::DnsType::a);
ByteString client_hello(std::string_view name, std::size_t padding = 0);

/// The far end of a real stream link, on which a test plays the guest packet by packet.
class Guest {
 public:
  explicit Guest(Run& run, std::uint16_t mtu = 1500);

  void send_bytes(Bytes bytes);
  void send(const wire::Segment& segment) { send_bytes(frame_of(packet_of(segment))); }
  void send_datagram(const wire::Route& route, Bytes payload);
  /// What has arrived since the last call. The values point into this guest until the next.
  std::vector<wire::Ipv4Packet> packets();
  std::vector<wire::Segment> segments();
  /// The reply's code, and the address in it if it has one.
  std::pair<wire::DnsCode, std::optional<IpAddress>> resolve(const std::string& name);

  Fd socket;
  std::optional<stack::Router> router;

 private:
  Run& run_;
  ByteQueue input_;
};

}  // namespace pvisor::fake
