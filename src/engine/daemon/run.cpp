#include "run.hpp"

#include "pvisor/base/error.hpp"
#include "pvisor/engine/dns/dns_socket.hpp"
#include "pvisor/engine/gateway/gateway.hpp"
#include "pvisor/engine/proxy/proxy.hpp"
#include "pvisor/os/sockets.hpp"
#include "pvisor/url/url.hpp"

namespace pvisor::engine {

using control::decode;
using control::Kind;

namespace {

void validate(const control::RunSpec& spec) {
  if (spec.mtu < guest_network::smallest_mtu || spec.mtu > guest_network::largest_mtu)
    fail("the MTU is out of range");
  for (const control::ModelRoute& route : spec.routes) {
    const auto url = Url::parse(route.upstream);
    if (!url || !url->host) fail("a gateway route has no upstream");
  }
  for (const auto& parent : {spec.parents.http, spec.parents.https}) {
    if (parent && !policy::Host::parse(parent->host)) fail("a parent proxy has no host");
  }
}

}  // namespace

EngineRun::EngineRun(Reactor& reactor, Channel& channel, control::RunSpec spec,
                     const Engine::Surroundings& surroundings)
    : reactor_(reactor),
      channel_(channel),
      spec_(std::move(spec)),
      reporter_(reactor, channel, spec_, [this, &surroundings](const record::Event& event) {
        surroundings.on_event(spec_.run_id, event);
      }) {
  validate(spec_);
  // An aggregate, so that the egress is built in place.
  network_.reset(new Network{{reactor, reporter_.ledger(), surroundings.outside(), spec_.limits,
                              std::move(spec_.policy), spec_.answers}});
  Egress& egress = network_->egress;
  egress.gate().set_resolver(spec_.resolver);
  egress.gate().set_parents(spec_.parents);
  if (spec_.ask)
    egress.gate().set_asker(
        [this](const policy::Destination& destination, auto reply) { ask(destination, std::move(reply)); });
  if (spec_.routes.empty()) return;
  network_->gateway =
      make_gateway(reporter_.ledger(), {spec_.run_id, spec_.routes, spec_.capture_level, spec_.token,
                                        [this](const std::string& line) { reporter_.capture_call(line); }});
  network_->gateway_server.emplace(egress, network_->gateway, spec_.authorities);
  egress.serve(control::gateway_port,
               [this](Fd client) { network_->gateway_server->serve(std::move(client)); });
}

void EngineRun::handle(Message message) {
  if (message.as<Kind>() == Kind::sync) {
    if (network_) reporter_.ledger().counters().peak_buffer_bytes = network_->egress.budget().peak();
    reporter_.report();
    return channel_.send(Kind::synced, control::encode(coverage_));
  }
  if (!network_) return;
  switch (message.as<Kind>()) {
    case Kind::set_policy:
      return network_->egress.change_policy(decode<policy::Policy>(message.body));
    case Kind::set_resolver:
      return network_->egress.gate().set_resolver(decode<control::ResolverSettings>(message.body));
    case Kind::note: {
      record::Event event = record::Event::parse(message.body);
      const bool counts =
          event.verdict == record::Event::Outcome::denied && event.reason && event.detail.empty();
      return counts ? reporter_.ledger().decide(std::move(event)) : reporter_.ledger().log(std::move(event));
    }
    case Kind::answer:
      return answer(decode<control::Question>(message.body));
    case Kind::finish:
      return finish();
    case Kind::abort:
      abort();
      return channel_.send(Kind::finished);
    default:
      return attach(std::move(message));
  }
}

void EngineRun::attach(Message message) {
  Egress& egress = network_->egress;
  const auto kind = message.as<Kind>();
  if (kind == Kind::attach_tun && !network_->router) {
    attach_link(make_tun_link(reactor_, message.take_descriptor()));
  } else if (kind == Kind::attach_stream && !network_->router) {
    attach_link(make_stream_link(reactor_, message.take_descriptor(), spec_.mtu));
  } else if (kind == Kind::attach_dns && !network_->dns_socket) {
    network_->dns_socket =
        std::make_unique<DnsSocket>(reactor_, egress.nameserver(), message.take_descriptor(0));
    network_->listeners.emplace_back(reactor_, message.take_descriptor(1),
                                     [&egress](Fd stream) { egress.serve_dns(std::move(stream)); });
  } else if (kind == Kind::attach_proxy && !network_->proxy_server) {
    Fd socket = message.take_descriptor();
    const std::uint16_t port = local_endpoint(socket.get()).value_or(Endpoint{}).port;
    network_->proxy_server.emplace(
        egress, make_proxy(reporter_.ledger(), spec_.token, port, network_->gateway), spec_.authorities);
    network_->listeners.emplace_back(reactor_, std::move(socket),
                                     [this](Fd client) { network_->proxy_server->serve(std::move(client)); });
  } else if (kind == Kind::attach_broker && !network_->broker) {
    // Without a mount namespace the workload reads the host's /etc/hosts, and then connects to a true
    // address.
    for (const auto& [name, address] : control::parse_hosts_file(spec_.resolver.hosts_file)) {
      const auto host = policy::Host::parse(name);
      if (!host || host->name() == nullptr) continue;
      // Loopback has many names, and only a rule says that one of them was meant.
      if (!address.is_loopback() || egress.gate().judge().admit_lookup(*host).by_rule)
        egress.nameserver().sight(*host, address);
    }
    network_->broker.emplace(egress, message.take_descriptor());
    coverage_ |= {.tcp = true, .udp = true, .dns = true, .names_on_wire = true};
  } else {
    fail("control message {} was not expected", message.kind);
  }
}

void EngineRun::attach_link(std::unique_ptr<Link> link) {
  NetworkStack::Options options{.mtu = spec_.mtu, .on_hang_up = [this] { channel_.send(Kind::link_closed); }};
  if (spec_.pcap) options.capture = [this](Bytes head, Bytes rest) { reporter_.capture_packet(head, rest); };
  network_->router.emplace(network_->egress, std::move(link), std::move(options));
  coverage_ |= {.tcp = true, .udp = true, .dns = true, .names_on_wire = true};
}

void EngineRun::ask(const policy::Destination& destination, std::function<void(bool)> reply) {
  if (questions_.size() >= spec_.limits.questions) return reply(false);
  questions_.emplace(++questions_asked_, std::move(reply));
  channel_.send(Kind::question,
                control::encode(control::Question{questions_asked_, destination.to_string()}));
}

void EngineRun::answer(const control::Question& question) {
  if (const auto entry = questions_.extract(question.id)) entry.mapped()(question.once);
}

void EngineRun::finish() {
  for (const auto& entry : std::exchange(questions_, {})) entry.second(false);
  for (Listener& listener : network_->listeners) listener.accept_waiting();
  if (network_->router) network_->router->wind_down();
  if (network_->broker) network_->broker->wind_down();
  if (network_->proxy_server) network_->proxy_server->wind_down();
  network_->egress.finish([this] {
    reactor_.post(lifetime_.guard([this] {
      abort();
      channel_.send(Kind::finished);
    }));
  });
}

void EngineRun::abort() {
  if (!network_) return;
  reporter_.ledger().counters().peak_buffer_bytes = network_->egress.budget().peak();
  network_->egress.cut_all();
  questions_.clear();
  network_.reset();
  reporter_.ledger().conclude();
  reporter_.report();
}

}  // namespace pvisor::engine
