#include "pvisor/engine/dns/nameserver.hpp"

namespace pvisor::engine {
namespace {

using policy::Host;
using record::Event;

constexpr std::uint32_t answer_ttl = 60;

DnsRecord record_of(IpAddress address) { return {answer_ttl, Writer().bytes(address.bytes()).take()}; }

Event lookup_event(const std::string& name, const policy::Verdict& verdict) {
  return {.kind = Event::Kind::dns,
          .host = name,
          .verdict = verdict.allowed() ? Event::Outcome::allowed : Event::Outcome::denied,
          .reason = verdict.denial,
          .rule = verdict.rule,
          .by_layer = verdict.by_layer};
}

}  // namespace

Nameserver::Nameserver(Gate& gate, record::Ledger& ledger, const Limits& limits, control::DnsAnswers answers)
    : gate_(gate),
      ledger_(ledger),
      limits_(limits),
      answers_(answers),
      table_(limits.dns_names),
      real_addresses_(16 * limits.dns_names) {}

bool Nameserver::answer(Bytes message, bool over_udp, Reply reply) {
  const auto query = parse_dns_query(message);
  if (!query) return false;
  ++ledger_.counters().dns_queries;
  answer(*query, [query = *query, over_udp, reply = std::move(reply)](const DnsAnswer& answer) {
    reply(build_dns_reply(query, answer, over_udp));
  });
  return true;
}

void Nameserver::answer(const DnsQuery& query, const Respond& respond) {
  if (!query.standard) return respond({DnsCode::not_implemented});
  if (query.type == DnsType::ptr) {
    const auto address = address_in_reverse_name(query.name);
    const Host* name = address ? table_.find(*address) : nullptr;
    if (name == nullptr) return respond({DnsCode::no_such_name});
    return respond({DnsCode::ok, {{answer_ttl, encode_dns_name(*name->name())}}});
  }
  // This is the guest's search domain where it must have one, and says nothing about the workload.
  if (query.name.ends_with(".pvisor.invalid")) return respond({DnsCode::no_such_name});

  const bool wants_address = query.type == DnsType::a;
  const auto name = query.name.ends_with('.') ? std::nullopt : Host::parse(query.name);
  if (!name || name->name() == nullptr) {
    return respond(wants_address ? deny(query.name, {Reason::invalid_name})
                                 : DnsAnswer{DnsCode::no_such_name});
  }
  if (name->is_localhost())
    return respond(wants_address ? DnsAnswer{DnsCode::ok, {record_of(loopback_v4)}} : DnsAnswer{});
  if (wants_address) return answer_address(*name, respond);
  if (query.type == DnsType::srv || query.type == DnsType::txt || query.type == DnsType::mx) {
    return forward(*name, query.type, respond);
  }
  const policy::Verdict verdict = gate_.judge().admit_lookup(*name);
  respond({verdict.allowed() || gate_.would_ask(verdict) ? DnsCode::ok : DnsCode::no_such_name});
}

void Nameserver::answer_address(const Host& name, const Respond& respond) {
  if (!table_.has_room_for(name) && gate_.judge().admit_lookup(name).allowed()) {
    return respond(deny(*name.name(), {Reason::dns_limit}));
  }
  gate_.look_up(name, [this, name, respond](const Gate::NameDecision& decision) {
    respond(address_answer(name, decision));
  });
}

DnsAnswer Nameserver::address_answer(const Host& name, const Gate::NameDecision& decision) {
  // A person takes longer than a resolver waits, and needs to know the port. So the name gets an address with
  // no lookup, and the question is put at the connect. Such names may fill half the table.
  if (gate_.would_ask(decision.verdict) &&
      (table_.contains(name) || unasked_names_ < limits_.dns_names / 2)) {
    unasked_names_ += table_.contains(name) ? 0 : 1;
    if (const auto address = table_.assign(name)) return {DnsCode::ok, {record_of(*address)}};
  }
  if (!decision.verdict.allowed()) return deny(*name.name(), decision.verdict);

  Event event = lookup_event(*name.name(), decision.verdict);
  if (decision.lookup.status != Lookup::Status::found) {
    event.verdict = Event::Outcome::failed;
    event.error = decision.lookup.error;
    ledger_.decide(std::move(event));
    return {decision.lookup.status == Lookup::Status::failed ? DnsCode::server_failure
                                                             : DnsCode::no_such_name};
  }

  // A true address is of use only where the guest's packets to it reach us, and can't be taken for synthetic.
  DnsAnswer answer;
  for (const IpAddress address :
       answers_ == control::DnsAnswers::real ? decision.lookup.addresses : std::vector<IpAddress>()) {
    const bool routable = address.is_v4() && !address.is_loopback() &&
                          policy::classify(address, {}) != policy::AddressClass::forbidden;
    if (routable && real_addresses_.note(name, address)) answer.records.push_back(record_of(address));
  }
  if (answer.records.empty()) {
    const auto address = table_.assign(name);
    if (!address) return deny(*name.name(), {Reason::dns_limit});
    answer.records.push_back(record_of(*address));
  }
  ledger_.decide(std::move(event));
  return answer;
}

DnsAnswer Nameserver::deny(const std::string& name, const policy::Verdict& verdict) {
  ledger_.decide(lookup_event(name, verdict));
  // Not REFUSED, which would end a resolver's search list.
  return {verdict.denial == Reason::dns_limit ? DnsCode::server_failure : DnsCode::no_such_name};
}

void Nameserver::forward(const Host& name, DnsType type, const Respond& respond) {
  if (forwarded_ >= limits_.pending_queries) return respond(deny(*name.name(), {Reason::dns_limit}));
  ++forwarded_;
  gate_.query(name, type, [=, this](const policy::Verdict& verdict, const Resolver::Result& result) {
    --forwarded_;
    Event event = lookup_event(*name.name(), verdict);
    event.detail = type == DnsType::srv ? "SRV" : (type == DnsType::txt ? "TXT" : "MX");
    ledger_.log(std::move(event));
    respond(result.answer);
  });
}

DialRequest Nameserver::interpret(const Endpoint& endpoint, policy::Transport transport) const {
  if (const Host* name = table_.find(endpoint.address)) return {{*name, endpoint.port, transport}};
  DialRequest literal{{Host(endpoint.address), endpoint.port, transport}};
  const auto names = real_addresses_.names_at(endpoint.address);
  if (names.empty()) return literal;
  const auto admitted = std::find_if(names.begin(), names.end(), [&](const Host& name) {
    return gate_.judge().admit({name, endpoint.port, transport}).allowed();
  });
  if (admitted == names.end() && gate_.judge().admit(literal.destination).by_rule) return literal;
  return {{admitted != names.end() ? *admitted : names[0], endpoint.port, transport}, {}, endpoint.address};
}

}  // namespace pvisor::engine
