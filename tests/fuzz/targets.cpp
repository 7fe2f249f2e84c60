#include "targets.hpp"

#include <unistd.h>

#include "fakes/fakes.hpp"
#include "pvisor/base/error.hpp"
#include "pvisor/engine/daemon/engine.hpp"
#include "pvisor/engine/gateway/gateway.hpp"
#include "pvisor/engine/http/server.hpp"
#include "pvisor/engine/packet/dhcp.hpp"
#include "pvisor/engine/packet/ethernet.hpp"
#include "pvisor/engine/proxy/proxy.hpp"
#include "pvisor/event/channel.hpp"
#include "pvisor/launcher/config/options.hpp"
#include "pvisor/url/url.hpp"

namespace pvisor::fuzz {
namespace {

using namespace std::chrono_literals;
using namespace std::string_view_literals;
using engine::Segment;

constexpr IpAddress server_address{0x0b4d000a};
const ByteString zeros(140'000);

std::size_t drain(const Fd& socket) {
  std::array<char, 65536> chunk;
  return static_cast<std::size_t>(
      std::max<ssize_t>(recv(socket.get(), chunk.data(), chunk.size(), MSG_DONTWAIT), 0));
}

void put(const Fd& socket, Bytes bytes) {
  send(socket.get(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
}

/// The input is a script for a guest and its servers. Sequence numbers count from what the router last said,
/// or no mutation would ever land inside a window.
class Script {
 public:
  enum Step : std::uint8_t {
    segment,
    raw_frame,
    datagram,
    connect,
    refuse,
    server_writes,
    server_reads,
    server_ends,
    guest_reads,
    time_passes,
    exit,
    steps
  };

  bool play(Reader input) {
    for (int count = 0; count < 200 && !input.empty(); ++count) {
      take_step(input);
      fake::settle(run_.reactor);
    }
    for (const Endpoint& dialled : run_.connector->dialled)
      ensure(dialled.address == server_address, "something else was dialled");
    return run_.counters().tcp_flows_opened > 0;
  }

 private:
  void take_step(Reader& input) {
    const std::uint8_t choice = input.u8();
    const auto step = static_cast<Step>(choice % 16 % steps);
    const auto flow = static_cast<std::uint16_t>(choice / 16 % 4);
    const engine::Route route{
        {guest_network::guest, static_cast<std::uint16_t>(flow + 1)},
        {choice < 64 ? server_address : IpAddress(choice < 192 ? 0xc6120001 : 0x0b4d0042),
         static_cast<std::uint16_t>(flow == 3 ? 53 : 80)}};
    if (step == segment) send_segment(input, route, last_.at(flow));
    if (step == raw_frame) guest_.send_bytes(fake::frame_of(input.take(input.u8())));
    if (step == datagram) guest_.send_datagram(route, input.take(input.u8()));
    if (step == connect && run_.connector->pending() > 0) servers_.at(flow) = run_.connector->succeed();
    if (step == refuse && run_.connector->pending() > 0) run_.connector->fail();
    if (step == server_writes) put(servers_.at(flow), Bytes(zeros).first(std::size_t{input.u16()} * 2));
    if (step == server_reads) drain(servers_.at(flow));
    if (step == server_ends)
      input.u8() % 2 == 0 ? servers_.at(flow).reset()
                          : static_cast<void>(shutdown(servers_.at(flow).get(), SHUT_WR));
    if (step == time_passes) {
      const std::uint8_t amount = input.u8();
      for (int tick = 0; tick <= amount % 8; ++tick) fake::pass(run_.reactor, amount < 128 ? 100ms : 10s);
    }
    if (step == exit) guest_.stack->workload_exited();
    if (step == exit) run_.core.context.flows.finish([] {});
    for (const Segment& heard : step == guest_reads ? guest_.segments() : std::vector<Segment>()) {
      last_.at((heard.route.destination.port - 1U) % 4) = {
          heard.acknowledged, heard.sequence + static_cast<std::uint32_t>(heard.payload.size()) +
                                  (heard.has(Segment::syn) || heard.has(Segment::fin) ? 1 : 0)};
    }
  }

  void send_segment(Reader& input, const engine::Route& route, std::pair<std::uint32_t, std::uint32_t> last) {
    const auto offset = [&] { return static_cast<std::uint32_t>(static_cast<std::int16_t>(input.u16())); };
    Segment made{.route = route,
                 .sequence = last.first + offset(),
                 .acknowledged = last.second + offset(),
                 .flags = input.u8(),
                 .window = input.u16()};
    if (made.has(Segment::syn)) {
      made.mss = input.u16();
      if (const std::uint8_t scale = input.u8(); scale != 0) made.window_scale = scale - 1;
    }
    const std::uint8_t size = input.u8();
    made.payload = size < 128 ? input.take(size) : Bytes(zeros).first((size - 127U) * 511U);
    guest_.send(made);
  }

  fake::Run run_{{"11.77.0.10", "11.77.0.10/udp", "*.test"},
                 {.flows = 3, .dns_names = 2, .buffer_bytes = 300'000}};
  fake::Guest guest_{run_};
  std::array<Fd, 4> servers_;
  std::array<std::pair<std::uint32_t, std::uint32_t>, 4> last_{};
};

bool frames(Bytes input) { return Script().play(Reader(input)); }

ByteString frames_seed(std::uint8_t by_name) {
  Writer script;
  const auto send = [&](std::size_t flags, std::string_view payload) {
    script.u8(Script::segment + by_name).u32(0).u8(flags).u16(5000);
    if (flags == Segment::syn) script.u16(1460).u8(3);
    script.u8(payload.size()).bytes(as_bytes(payload));
  };
  const ByteString query = fake::dns_query("a.test");
  script.u8(Script::datagram + 48).u8(query.size()).bytes(query);
  send(Segment::syn, "");
  script.u8(Script::connect).u8(Script::guest_reads);
  send(Segment::ack, "GET / HTTP/1.1\r\nHost: a.test\r\n\r\n");
  script.u8(Script::server_reads)
      .u8(Script::server_writes)
      .u16(30000)
      .u8(Script::time_passes)
      .u8(5)
      .u8(Script::guest_reads);
  send(Segment::ack | Segment::fin, "");
  const ByteString ping =
      fake::packet_of(engine::Headers::icmp(guest_network::guest, guest_network::router, 8, 0, 1, 0), {});
  return script.u8(Script::server_ends)
      .u8(1)
      .u8(Script::raw_frame)
      .u8(ping.size())
      .bytes(ping)
      .u8(Script::datagram + 16)
      .u8(1)
      .u8(0)
      .u8(Script::connect + 16)
      .u8(Script::exit)
      .take();
}

bool dns(Bytes input) {
  engine::parse_dns_answer(input, static_cast<engine::DnsType>(Reader(input).u8()));
  fake::Run run({"*.a.test"});
  const bool is_query = run.core.nameserver.answer(
      input, input.size() % 2 == 0, [](Bytes reply) { ensure(reply.size() >= 12, "a reply has no header"); });
  const Fd ours = run.connect(run.core.dispatcher.dns_service());
  put(ours, Writer().u16(input.size()).bytes(input).bytes(input).take());
  fake::settle(run.reactor);
  for (const std::string& name : run.resolver->asked)
    ensure(name.ends_with(".a.test") && printable(name) == name, "a denied name was looked up");
  return is_query;
}

bool dhcp(Bytes input) {
  if (const auto packet = engine::parse_ipv4(input)) {
    engine::checksums_hold(*packet);
    engine::parse_tcp(*packet);
    engine::parse_udp(*packet);
    engine::echo_reply_for(*packet);
    return true;
  }
  return engine::dhcp_reply_for(input, 1500).has_value() || engine::arp_reply_for(input).has_value();
}

/// The names in a stream, or nothing if it is refused. After a byte 0xfe the server speaks, and after the
/// next the client.
std::optional<Strings> names_in(Bytes input, std::size_t piece, bool two_sided) {
  Strings names;
  engine::Inspector inspector([&](const engine::Claim& claim) {
    names.emplace_back(claim.host);
    return claim.host != "b.test";
  });
  for (bool from_client = true; !input.empty(); from_client = !from_client) {
    Bytes turn = input.first(two_sided ? std::min(as_text(input).find('\xfe'), input.size()) : input.size());
    input = input.subspan(std::min(turn.size() + 1, input.size()));
    for (; !turn.empty(); turn = turn.subspan(std::min(piece, turn.size()))) {
      const Bytes next = turn.first(std::min(piece, turn.size()));
      if (!from_client) inspector.from_server(next);
      if (from_client && !inspector.from_client(next)) return std::nullopt;
    }
  }
  return names;
}

/// However a stream is cut up, no cut may let through a name that another shows to be denied.
template <bool two_sided>
bool inspect(Bytes input) {
  const auto whole = names_in(input, SIZE_MAX, two_sided);
  for (const std::size_t piece : {1U, 7U}) {
    const auto split_up = names_in(input, piece, two_sided);
    ensure(!whole || !split_up || whole == split_up, "the names depend on how the stream is cut");
  }
  return whole && !whole->empty();
}

/// What the client sends, a byte 0xfe, what the origin answers, and so on.
bool proxy_requests(Bytes input) {
  fake::Run run({"a.test"});
  const control::ModelRoute route{.provider = static_cast<control::Provider>(input.size() % 3),
                                  .upstream = "http://a.test/v1",
                                  .api_key = "real-key"};
  engine::TrustStore trust("");
  engine::Vault vault({});
  engine::Gateway gateway(run.core.context, {"id", {route}, control::CaptureLevel::full, "x", [](auto) {}});
  engine::RequestGate gate(run.core.context, run.core.gate, vault, nullptr);
  engine::HttpServer server{run.core.context, run.core.dialer, trust};
  const engine::Service proxy = engine::make_http_service(
      server, engine::make_proxy(run.core.context, gate, "x", 1,
                                 [&](engine::HttpHead& head) { return gateway.plan(head); }));
  engine::SocketClients clients(run.core.context);  // They must not outlive the service.
  auto [client, served] = make_socket_pair();
  clients.serve(std::move(served), run.core.dispatcher.backend_for(proxy, {}),
                engine::SocketClients::Origin::guest_network);
  Fd origin;
  std::size_t answered = 0;
  bool from_client = true;
  for (const std::string_view turn : split(as_text(input), "\xfe")) {
    put(std::exchange(from_client, !from_client) ? client : origin, as_bytes(turn));
    fake::settle(run.reactor);
    if (run.connector->pending() > 0) origin = run.connector->succeed();
    drain(origin);
    answered += drain(client);
  }
  origin.reset();
  fake::pass(run.reactor, 10s);
  for (const std::string& name : run.resolver->asked) ensure(name == "a.test", "a denied name was looked up");
  return answered > 0 && !run.connector->dialled.empty();
}

std::vector<ByteString> proxy_seeds() {
  const std::string pass = " HTTP/1.1\r\nProxy-Authorization: " + basic_authorization("pvisor:x") + "\r\n";
  std::vector<ByteString> seeds{
      text("CONNECT a.test:443" + pass +
           "\r\nearly\xfe"
           "banner"),
      text("GET http://a.test/" + pass +
           "Connection: upgrade\r\nUpgrade: x\r\n\r\n\xfeHTTP/1.1 101 Yes\r\nUpgrade: x\r\n\r\nmore"),
      text("PUT http://a.test:80/?q" + pass +
           "Transfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\n\r\n\xfeHTTP/1.1 100 Go\r\n\r\nHTTP/1.1 200 "
           "OK\r\nContent-Length: 1\r\n\r\ny")};
  const std::array events{
      R"({"choices":[{"index":0,"delta":{"content":"a","tool_calls":[{"index":0,"function":{"arguments":"{"}}]}}],"usage":{"prompt_tokens":1}})",
      R"({"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"real-key"}})",
      R"({"candidates":[{"content":{"parts":[{"text":"a"}]}}],"usageMetadata":{"promptTokenCount":1}})"};
  for (std::size_t provider = 0; provider < events.size(); ++provider) {
    seeds.push_back(
        text(fmt::format("POST /{0}/v1/models/m HTTP/1.1\r\nX-Api-Key: x\r\nContent-Length: "
                         "13\r\n\r\n{{\"model\":\"m\"}}\xfeHTTP/1.1 200 OK\r\n\r\ndata: {1}\n\ndata: {1}\n",
                         name_of(static_cast<control::Provider>(provider)), events.at(provider))));
    while (seeds.back().size() % 3 != provider) seeds.back().push_back('\n');
  }
  return seeds;
}

bool typed_targets(Bytes input) {
  const std::string_view typed = as_text(input);
  int accepted = Url::parse(typed) || Url::parse_authority(typed) ? 1 : 0;
  const auto attempt = [&](const auto& parse) {
    try {
      parse();
      ++accepted;
    } catch (const Error&) {
      return;
    }
  };
  std::optional<std::string> canonical;
  attempt([&] { canonical = policy::Target::parse(typed).host.to_string(); });
  attempt([&] { policy::Limit::parse(typed, ""); });
  attempt([&] { launcher::parse_duration(typed); });
  // The engine reads back what the launcher writes.
  ensure(!canonical || policy::Pattern::parse(*canonical).to_string() == *canonical,
         "a pattern does not survive being written down");
  return accepted > 0;
}

/// Lines, each a message: its kind as a letter, and its body. The last goes as it is.
bool control_messages(Bytes input) {
  Reactor reactor;
  auto [ours, theirs] = make_socket_pair();
  const engine::Engine engine(reactor, std::move(theirs),
                              {.host_network = [&] { return fake::host_network(reactor); }});
  const Fd raw = duplicate(ours.get());
  Channel channel(reactor, std::move(ours));
  bool synced = false;
  channel.listen(
      [&](const Message& message) { synced |= message.as<control::Kind>() == control::Kind::synced; }, [] {});
  channel.send(control::Kind::hello, control::encode(control::Greeting{}));
  for (const std::string_view line : split(as_text(input), "\n")) {
    auto [first, second] = make_socket_pair();
    if (line[0] == '!') put(raw, as_bytes(line.substr(1)));
    if (line[0] != '!')
      channel.send(static_cast<std::uint8_t>((line[0] - 'a') & 31), line.substr(1),
                   descriptors(std::move(first)));
    fake::settle(reactor);
  }
  fake::pass(reactor, 1s);
  return synced;
}

ByteString control_seed() {
  using control::Kind;
  const auto line = [](Kind kind, const std::string& body = {}) {
    return static_cast<char>('a' + static_cast<int>(kind)) + body + "\n";
  };
  control::RunSpec spec{.policy = fake::allowing({"*.a.test:443", "10.0.0.0/8"}),
                        .parents = {control::ParentProxy{"p.test", 1}, {}, {"b.test"}},
                        .routes = {{.upstream = "https://a.test"}}};
  spec.policy.run.limits.push_back(policy::Limit::parse("a.test=1mbps", ""));
  return text(
      line(Kind::start, control::encode(spec)) + line(Kind::attach_stream) + line(Kind::attach_broker) +
      line(Kind::set_policy, control::encode(spec.policy)) +
      line(Kind::set_resolver, control::encode(spec.resolver)) +
      line(Kind::answer, control::encode(control::Question{})) +
      line(Kind::note,
           record::Event{.verdict = record::Event::Outcome::denied, .reason = Reason::unix_socket}.to_line(
               "id")) +
      line(Kind::sync) + line(Kind::finish));
}

}  // namespace

const std::map<std::string, Target>& targets() {
  static const auto all = [] {
    std::map<std::string, Target> own{
        {"frames", {frames, {frames_seed(0), frames_seed(64)}}},
        {"rings", ring_target()},
        {"dns",
         {dns,
          {fake::dns_query("x.a.test"), fake::dns_query("x.a.test", engine::DnsType::mx),
           fake::dns_query("1.0.18.198.in-addr.arpa", engine::DnsType::ptr)}}},
        {"dhcp",
         {dhcp,
          {Writer().u32(0x01010600).zeros(232).u32(0x63825363).u8(53).u8(1).u8(1).u8(255).take(),
           Writer().u32(0x10800).u32(0x06040001).zeros(6).u32(0xc0000202).zeros(6).u32(0xc0000201).take(),
           fake::packet_of({.route = {{guest_network::guest, 1}, {server_address, 1}},
                            .flags = Segment::syn,
                            .mss = 1,
                            .window_scale = 1})}}},
        {"hello", {inspect<false>, {fake::client_hello("a.test"), fake::client_hello("a.test", 300)}}},
        {"http",
         {inspect<true>,
          {text("POST http://a.test/ HTTP/1.1\r\nHost: a.test\r\nTransfer-Encoding: "
                "chunked\r\n\r\n1\r\nx\r\n0\r\n\r\nGET / HTTP/1.1\r\nHost: c.test:80\r\n\r\n"),
           text("GET / HTTP/1.1\r\nHost: a.test\r\nConnection: upgrade\r\nUpgrade: x\r\n\r\n\xfeHTTP/1.1 101 "
                "Yes\r\n\r\n\xfe"
                "frames"),
           text("CONNECT a.test:443 HTTP/1.1\r\n\r\n\xfeHTTP/1.1 200 OK\r\n\r\n\xfe"
                "bytes"),
           text("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\x0b\x01\x05\0\0\0\x01\x82\x86\x84\x41\x06"
                "a.test"sv)}}},
        {"proxy", {proxy_requests, proxy_seeds()}},
        {"targets",
         {typed_targets,
          {text("*.bücher.test:443/udp"), text("[2a77::/64]:80"), text("10.0.0.0/8:22=1.5mbps"),
           text("https://u:p@a.test:1/x?y"), text("1.5h")}}},
        {"control", {control_messages, {control_seed()}}},
    };
    own.merge(request_targets());
    return own;
  }();
  return all;
}

}  // namespace pvisor::fuzz
