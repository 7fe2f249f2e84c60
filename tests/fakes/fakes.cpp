#include "fakes.hpp"

#include "pvisor/base/error.hpp"
#include "pvisor/engine/packet/ethernet.hpp"

namespace pvisor {
namespace {
Instant fake_now{std::chrono::hours(10'000)};
}

Instant Clock::now() { return fake_now; }

}  // namespace pvisor

namespace pvisor::fake {

void settle(Reactor& reactor) {
  while (reactor.poll()) continue;
}

void pass(Reactor& reactor, Duration time) {
  fake_now += time;
  // Asio looks at its timers only when the kernel wakes it, which a timer that is long overdue brings about.
  Timer overdue(reactor);
  overdue.start(-std::chrono::hours(5000), [] {});
  while (overdue.running()) reactor.poll();
  settle(reactor);
}

void Resolver::query(const std::string& name, engine::DnsType type, std::function<void(Result)> done) {
  if (type == engine::DnsType::a) asked.push_back(name);
  if (name.starts_with("slow")) return;
  Result result{{name.starts_with("missing") ? engine::DnsCode::no_such_name : engine::DnsCode::ok}};
  for (const std::string& text : name.starts_with("missing") ? Strings() : addresses) {
    const IpAddress address = IpAddress::parse(text).value();
    if (address.is_v4() == (type == engine::DnsType::a))
      result.answer.records.push_back({30, Writer().bytes(address.bytes()).take()});
  }
  reactor_.post(lifetime_.guard([result, done = std::move(done)] { done(result); }));
}

struct Connector::Dial final : Operation {
  Dial(Connector& connector, const engine::Permit& granted, std::function<void(engine::Connection)> callback)
      : owner(connector), permit(granted), done(std::move(callback)) {}
  ~Dial() override { owner.waiting_.remove(this); }

  Connector& owner;
  engine::Permit permit;
  std::function<void(engine::Connection)> done;
};

Pending Connector::connect(const engine::Permit& permit, std::function<void(engine::Connection)> done) {
  dialled.insert(dialled.end(), permit.endpoints().begin(), permit.endpoints().end());
  auto dial = std::make_unique<Dial>(*this, permit, std::move(done));
  waiting_.push_back(dial.get());
  return dial;
}

Fd Connector::succeed() {
  Dial* dial = waiting_.front();
  waiting_.pop_front();
  std::array<int, 2> ends{};
  const int type = dial->permit.destination().transport == policy::Transport::udp ? SOCK_DGRAM : SOCK_STREAM;
  check(socketpair(AF_UNIX, type | SOCK_NONBLOCK, 0, ends.data()), "make a socket pair");
  std::exchange(dial->done, nullptr)({Watch(reactor_, Fd(ends[0])), dial->permit.endpoints()[0]});
  settle(reactor_);
  return Fd(ends[1]);
}

void Connector::fail() {
  Dial* dial = waiting_.front();
  waiting_.pop_front();
  std::exchange(dial->done, nullptr)({{}, dial->permit.endpoints()[0], ECONNREFUSED, "refused"});
  settle(reactor_);
}

engine::HostNetwork host_network(Reactor& reactor) {
  static const std::vector<Subnet> none;
  return {std::make_unique<Resolver>(reactor), std::make_unique<Connector>(reactor), [] { return &none; }};
}

policy::Policy allowing(const Strings& targets) {
  policy::Policy policy;
  for (const std::string& target : targets)
    policy.run.allow.push_back(policy::Rule::from_target(target, "test"));
  return policy;
}

Run::Run(const Strings& allowed, const Limits& limits)
    : ledger("test", limits, {}),
      core(
          reactor, ledger,
          [this] {
            engine::HostNetwork made = host_network(reactor);
            resolver = static_cast<Resolver*>(made.resolver.get());
            connector = static_cast<Connector*>(made.connector.get());
            return made;
          }(),
          limits, allowing(allowed)) {}

Fd Run::connect(const engine::Service& service) {
  auto [client, served] = make_socket_pair();
  clients.serve(std::move(served), core.dispatcher.backend_for(service, {}),
                engine::SocketClients::Origin::guest_network);
  return std::move(client);
}

ByteString packet_of(engine::Headers headers, Bytes payload) {
  headers.complete_checksum({&payload, 1});
  return Writer().bytes(headers.bytes()).bytes(payload).take();
}

ByteString packet_of(const engine::Segment& segment) {
  return packet_of(engine::Headers::tcp(segment, segment.payload.size()), segment.payload);
}

ByteString frame_of(Bytes packet) {
  return Writer()
      .u32(engine::ethernet_header_size + packet.size())
      .bytes(engine::ethernet_header(engine::router_mac, engine::EtherType::ipv4))
      .bytes(packet)
      .take();
}

ByteString dns_query(const std::string& name, engine::DnsType type) {
  return Writer()
      .u16(7)
      .u16(0x100)
      .u16(1)
      .zeros(6)
      .bytes(engine::encode_dns_name(name))
      .u16(static_cast<std::size_t>(type))
      .u16(1)
      .take();
}

ByteString client_hello(std::string_view name, std::size_t padding) {
  Writer extensions;
  extensions.u16(21).u16(padding).zeros(padding);
  if (!name.empty())
    extensions.u16(0).u16(name.size() + 5).u16(name.size() + 3).u8(0).u16(name.size()).bytes(as_bytes(name));
  const std::size_t size = extensions.size();
  const ByteString body =
      Writer().u16(0x303).zeros(33).u16(2).u16(0x1301).u8(1).u8(0).u16(size).bytes(extensions.take()).take();
  return Writer().u8(22).u16(0x301).u16(body.size() + 4).u16(0x100).u16(body.size()).bytes(body).take();
}

Guest::Guest(Run& run, std::uint16_t mtu) : run_(run) {
  auto [ours, theirs] = make_socket_pair();
  socket = std::move(ours);
  set_nonblocking(socket.get());
  stack.emplace(run.core.context, run.core.dispatcher, run.core.nameserver,
                engine::make_stream_link(run.reactor, std::move(theirs), mtu),
                engine::NetworkStack::Options{.mtu = mtu});
}

void Guest::send_bytes(Bytes bytes) {
  ::send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  settle(run_.reactor);
}

void Guest::send_datagram(const engine::Route& route, Bytes payload) {
  send_bytes(frame_of(packet_of(engine::Headers::udp(route, payload.size()), payload)));
}

std::vector<engine::Ipv4Packet> Guest::packets() {
  std::array<std::uint8_t, 65536> chunk;
  settle(run_.reactor);
  for (ssize_t size = 0; (size = recv(socket.get(), chunk.data(), chunk.size(), 0)) > 0;
       settle(run_.reactor)) {
    input_.append(Bytes(chunk).first(static_cast<std::size_t>(size)));
  }
  std::vector<engine::Ipv4Packet> found;
  while (!input_.empty()) {
    Reader reader(input_.front());
    const Bytes bytes = reader.take(reader.u32());
    const engine::Frame frame = engine::parse_ethernet(bytes).value();
    input_.consume(4 + bytes.size());
    if (frame.type != engine::EtherType::ipv4) continue;
    found.push_back(engine::parse_ipv4(frame.payload).value());
    ensure(engine::checksums_hold(found.back()), "the router sent a bad checksum");
  }
  return found;
}

std::vector<engine::Segment> Guest::segments() {
  std::vector<engine::Segment> found;
  for (const engine::Ipv4Packet& packet : packets()) {
    if (packet.protocol == engine::Protocol::tcp) found.push_back(engine::parse_tcp(packet).value());
  }
  return found;
}

std::pair<engine::DnsCode, std::optional<IpAddress>> Guest::resolve(const std::string& name) {
  send_datagram({{guest_network::guest, 5353}, {guest_network::router, 53}}, dns_query(name));
  const Bytes reply = engine::parse_udp(packets().at(0)).value().payload;
  const auto records = engine::parse_dns_answer(reply, engine::DnsType::a).value().records;
  return {static_cast<engine::DnsCode>(reply[3] & 15U),
          records.empty() ? std::nullopt : IpAddress::from_bytes(records[0].data)};
}

}  // namespace pvisor::fake
