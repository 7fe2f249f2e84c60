#pragma once

#include <list>
#include <map>

#include "pvisor/engine/dispatch/core.hpp"
#include "pvisor/engine/stack/network_stack.hpp"

/// The world around one run, under a test's control. A program that links these has a clock that stands
/// still.
namespace pvisor::fake {

/// Runs all that is ready.
void settle(Reactor& reactor);
/// Moves the clock on in one step, and runs what that makes due.
void pass(Reactor& reactor, Duration time);

class Resolver final : public engine::Resolver {
 public:
  explicit Resolver(Reactor& reactor) : reactor_(reactor) {}
  void configure(const control::ResolverSettings& /*settings*/) override {}
  void query(const std::string& name, engine::DnsType type, std::function<void(Result)> done) override;

  /// Of every name that doesn't begin with "missing" or "slow".
  Strings addresses{"11.77.0.10"};
  Strings asked;

 private:
  Reactor& reactor_;
  Lifetime lifetime_;
};

/// Dials nothing. An upstream is one end of a socket pair, and the test has the other.
class Connector final : public engine::Connector {
 public:
  explicit Connector(Reactor& reactor) : reactor_(reactor) {}
  Pending connect(const engine::Permit& permit, std::function<void(engine::Connection)> done) override;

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

engine::HostNetwork host_network(Reactor& reactor);
policy::Policy allowing(const Strings& targets);

struct Run {
  explicit Run(const Strings& allowed, const Limits& limits = {});

  const record::Counters& counters() const { return ledger.metrics().counters; }

  std::size_t flows() const { return core.context.flows.flows(); }
  /// Returns the client's end.
  Fd connect(const engine::Service& service);

  Reactor reactor;
  record::Ledger ledger;
  Resolver* resolver = nullptr;
  Connector* connector = nullptr;
  engine::Core core;
  engine::SocketClients clients{core.context};
};

ByteString packet_of(engine::Headers headers, Bytes payload);
ByteString packet_of(const engine::Segment& segment);
/// An Ethernet frame behind its length.
ByteString frame_of(Bytes packet);
ByteString dns_query(const std::string& name, engine::DnsType type = engine::DnsType::a);
ByteString client_hello(std::string_view name, std::size_t padding = 0);

/// The far end of a real stream link, on which a test plays the guest packet by packet.
class Guest {
 public:
  explicit Guest(Run& run, std::uint16_t mtu = 1500);

  void send_bytes(Bytes bytes);
  void send(const engine::Segment& segment) { send_bytes(frame_of(packet_of(segment))); }
  void send_datagram(const engine::Route& route, Bytes payload);
  /// What has arrived since the last call. The values point into this guest until the next.
  std::vector<engine::Ipv4Packet> packets();
  std::vector<engine::Segment> segments();
  /// The reply's code, and the address in it if it has one.
  std::pair<engine::DnsCode, std::optional<IpAddress>> resolve(const std::string& name);

  Fd socket;
  std::optional<engine::NetworkStack> stack;

 private:
  Run& run_;
  ByteQueue input_;
};

}  // namespace pvisor::fake
