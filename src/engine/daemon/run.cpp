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
  for (const control::Secret& secret : spec.secrets) {
    if (secret.placeholder.empty()) fail("a secret has no placeholder");
  }
  for (const policy::Rule& host : spec.policy.terminated) {
    if (host.ports.size() != 1) fail("a host whose TLS is ended has one port");
  }
  for (const auto& parent : {spec.parents.http, spec.parents.https}) {
    if (parent && !policy::Host::parse(parent->host)) fail("a parent proxy has no host");
  }
}

}  // namespace

EngineRun::EngineRun(Reactor& reactor, Channel& channel, control::RunSpec spec,
                     const Engine::Dependencies& dependencies)
    : reactor_(reactor),
      channel_(channel),
      spec_(std::move(spec)),
      reporter_(
          reactor, channel, spec_,
          [this, &dependencies](const record::Event& event) { dependencies.on_event(spec_.run_id, event); }),
      deadline_(reactor) {
  validate(spec_);
  parts_ = std::make_unique<Parts>(reactor, reporter_, dependencies.host_network(), spec_);
  Core& core = parts_->core;
  core.gate.set_resolver(spec_.resolver);
  core.gate.set_parents(spec_.parents);
  if (spec_.ask)
    core.gate.set_asker([this](const std::string& target, Source source, auto reply) {
      ask(target, source, std::move(reply));
    });
  if (!spec_.routes.empty())
    core.dispatcher.offer(control::gateway_port, make_http_service(parts_->http, gateway_handler()));
  if (!core.judge.policy().terminated.empty()) start_terminating();
}

EngineRun::Parts::Parts(Reactor& reactor, Reporter& reporter, HostNetwork host, control::RunSpec& spec)
    : core(reactor, reporter.ledger(), std::move(host), spec.limits, std::move(spec.policy), spec.answers),
      trust(spec.authorities),
      vault(std::move(spec.secrets)),
      gateway(core.context, {spec.run_id, spec.routes, spec.capture_level, spec.token,
                             [&reporter](const std::string& line) { reporter.capture_call(line); }}),
      requests(core.context, core.gate, vault,
               [this, captures = spec.captures_direct_calls](const policy::Request& request) {
                 return captures ? gateway.capture(request, vault.replacements()) : nullptr;
               }) {}

void EngineRun::start_terminating() {
  Parts& parts = *parts_;
  const std::string certificate =
      parts.authority.emplace(spec_.run_id, parts.core.judge.policy().terminated).certificate();
  parts.core.context.terminate = [&parts](Stream& client, UpstreamStream origin, Callback done) {
    return terminate_flow(parts.http, *parts.authority, parts.requests, client, std::move(origin),
                          std::move(done));
  };
  channel_.send(Kind::trust,
                control::encode(control::Trust{
                    certificate, base64_encode(make_java_store(certificate + spec_.authorities))}));
}

RequestHandler EngineRun::gateway_handler() {
  if (spec_.routes.empty()) return nullptr;
  return [&gateway = parts_->gateway](HttpHead& head) { return gateway.plan(head); };
}

void EngineRun::handle(Message message) {
  if (message.as<Kind>() == Kind::sync) {
    if (parts_) reporter_.ledger().counters().peak_buffer_bytes = parts_->core.context.budget.peak();
    reporter_.report();
    return channel_.send(Kind::synced, control::encode(coverage_));
  }
  if (!parts_) return;
  switch (message.as<Kind>()) {
    case Kind::set_policy:
      return parts_->core.change_policy(decode<policy::Policy>(message.body));
    case Kind::set_secret: {
      auto secret = decode<control::SecretValue>(message.body);
      return parts_->vault.set_value(secret.index, std::move(secret.value));
    }
    case Kind::set_resolver:
      spec_.resolver = decode<control::ResolverSettings>(message.body);
      if (parts_->broker) parts_->core.nameserver.set_search_list(spec_.resolver.search);
      return parts_->core.gate.set_resolver(spec_.resolver);
    case Kind::set_hosts_file:
      return set_hosts_file(std::move(message.body));
    case Kind::set_deadline: {
      constexpr std::uint64_t decades = 1'000'000'000'000;
      const std::chrono::milliseconds delay(std::min(parse_number(message.body).value_or(0), decades));
      return deadline_.start(delay, [this] { end(); });
    }
    case Kind::note: {
      record::Event event = record::Event::parse(message.body);
      const bool counts =
          event.verdict == record::Event::Outcome::denied && event.reason && event.detail.empty();
      return counts ? reporter_.ledger().record_decision(std::move(event))
                    : reporter_.ledger().log(std::move(event));
    }
    case Kind::answer:
      return answer(decode<control::Question>(message.body));
    case Kind::finish:
      return finish();
    case Kind::abort:
      return end();
    default:
      return attach(std::move(message));
  }
}

void EngineRun::attach(Message message) {
  Core& core = parts_->core;
  const auto kind = message.as<Kind>();
  if (kind == Kind::attach_tun && !parts_->stack) {
    attach_link(make_tun_link(reactor_, message.take_descriptor()));
  } else if (kind == Kind::attach_stream && !parts_->stack) {
    attach_link(make_stream_link(reactor_, message.take_descriptor(), spec_.mtu));
  } else if (kind == Kind::attach_vhost_user && !parts_->stack) {
    attach_link(make_vhost_user_link(reactor_, message.take_descriptor(), spec_.mtu));
  } else if (kind == Kind::attach_dns && !parts_->dns_socket) {
    parts_->dns_socket = std::make_unique<DnsSocket>(reactor_, core.nameserver, message.take_descriptor(0));
    listen(message.take_descriptor(1), core.dispatcher.dns_service(), SocketClients::Origin::guest_network);
  } else if (kind == Kind::attach_proxy && !parts_->proxy) {
    Fd socket = message.take_descriptor();
    const std::uint16_t port = local_endpoint(socket.get()).value_or(Endpoint{}).port;
    parts_->proxy = make_http_service(
        parts_->http, make_proxy(core.context, parts_->requests, spec_.token, port, gateway_handler()));
    listen(std::move(socket), parts_->proxy, SocketClients::Origin::our_network);
  } else if (kind == Kind::attach_broker && !parts_->broker) {
    parts_->broker.emplace(core.context, core.dispatcher, core.nameserver, message.take_descriptor());
    core.nameserver.set_search_list(spec_.resolver.search);
    coverage_ |= {.tcp = true, .udp = true, .dns = true, .names_on_wire = true};
  } else {
    fail("control message {} was not expected", message.kind);
  }
}

void EngineRun::attach_link(std::unique_ptr<Link> link) {
  NetworkStack::Options options{.mtu = spec_.mtu, .on_hang_up = [this](bool broke) {
                                  channel_.send(Kind::link_closed,
                                                broke ? "the VM's network link was closed, since its other "
                                                        "end broke the protocol; check the kind of -netdev"
                                                      : "");
                                }};
  if (spec_.pcap) options.capture = [this](Bytes head, Bytes rest) { reporter_.capture_packet(head, rest); };
  Core& core = parts_->core;
  parts_->stack.emplace(core.context, core.dispatcher, core.nameserver, std::move(link), std::move(options));
  coverage_ |= {.tcp = true, .udp = true, .dns = true, .names_on_wire = true};
}

void EngineRun::listen(Fd socket, const Service& service, SocketClients::Origin origin) {
  const Endpoint local = local_endpoint(socket.get()).value_or(Endpoint{});
  parts_->listeners.emplace_back(reactor_, std::move(socket), [this, &service, local, origin](Fd client) {
    parts_->clients.serve(std::move(client), parts_->core.dispatcher.backend_for(service, local), origin);
  });
}

void EngineRun::set_hosts_file(std::string content) {
  parts_->core.nameserver.set_hosts_file(content, parts_->broker.has_value());
  parts_->core.gate.set_hosts_file(std::move(content));
}

void EngineRun::ask(const std::string& target, Source source, std::function<void(Gate::Answer)> reply) {
  if (questions_.size() >= spec_.limits.questions) return reply(Gate::Answer::by_policy);
  questions_.emplace(++questions_asked_, std::move(reply));
  channel_.send(Kind::question, control::encode(control::Question{questions_asked_, target, source}));
}

void EngineRun::answer(const control::Question& question) {
  const Gate::Answer otherwise = question.timed_out ? Gate::Answer::none : Gate::Answer::by_policy;
  if (const auto entry = questions_.extract(question.id))
    entry.mapped()(question.once ? Gate::Answer::once : otherwise);
}

void EngineRun::finish() {
  for (const auto& entry : std::exchange(questions_, {})) entry.second(Gate::Answer::none);
  for (Listener& listener : parts_->listeners) listener.accept_waiting();
  if (parts_->stack) parts_->stack->workload_exited();
  if (parts_->broker) parts_->broker->workload_exited();
  parts_->core.context.flows.finish([this] { reactor_.post(lifetime_.guard([this] { end(); })); });
}

void EngineRun::end() {
  abort();
  channel_.send(Kind::finished);
}

void EngineRun::abort() {
  if (!parts_) return;
  reporter_.ledger().counters().peak_buffer_bytes = parts_->core.context.budget.peak();
  parts_->core.nameserver.settle_denials();
  questions_.clear();
  parts_.reset();
  reporter_.ledger().conclude();
  reporter_.report();
}

}  // namespace pvisor::engine
