#include "pvisor/engine/dns/nameserver.hpp"

namespace pvisor::engine {
namespace {

using policy::Host;
using record::Event;

constexpr std::uint32_t answer_ttl = 60;

DnsRecord record_of(IpAddress address) { return {answer_ttl, Writer().bytes(address.bytes()).take()}; }

Event lookup_event(const std::string& name, DnsType type, const policy::Verdict& verdict) {
  static const std::map<DnsType, const char*> names{
      {DnsType::a, ""},      {DnsType::aaaa, "AAAA"}, {DnsType::https, "HTTPS"}, {DnsType::mx, "MX"},
      {DnsType::ptr, "PTR"}, {DnsType::srv, "SRV"},   {DnsType::txt, "TXT"}};
  const auto known = names.find(type);
  return Event{
      .kind = Event::Kind::dns,
      .host = name,
      .detail = known != names.end() ? known->second : "TYPE" + std::to_string(static_cast<int>(type))}
      .with(verdict);
}

}  // namespace

Nameserver::Nameserver(Reactor& reactor, Gate& gate, const policy::Judge& judge, record::Ledger& ledger,
                       const Limits& limits, control::DnsAnswers answers)
    : gate_(gate),
      judge_(judge),
      ledger_(ledger),
      limits_(limits),
      answers_(answers),
      table_(limits.dns_names),
      real_addresses_(16 * limits.dns_names),
      settle_(reactor) {}

bool Nameserver::answer(Bytes message, bool over_udp, Reply reply, Source source) {
  const auto query = parse_dns_query(message);
  if (!query) return false;
  ++ledger_.counters().dns_queries;
  source_ = source;
  answer(*query, [query = *query, over_udp, reply = std::move(reply)](const DnsAnswer& answer) {
    reply(build_dns_reply(query, answer, over_udp));
  });
  source_ = 0;
  return true;
}

void Nameserver::answer(const DnsQuery& query, const Respond& respond) {
  if (!query.standard) return respond({DnsCode::not_implemented});
  // No rule speaks of reverse names, so a missing one is no denial.
  if (query.name.ends_with(".in-addr.arpa") || query.name.ends_with(".ip6.arpa")) {
    const auto address = query.type == DnsType::ptr ? address_in_reverse_name(query.name) : std::nullopt;
    return answer_reverse(address.value_or(IpAddress()), respond);
  }
  // This is the guest's search domain where it must have one, and says nothing about the workload.
  if (query.name.ends_with(".pvisor.invalid")) return respond({DnsCode::no_such_name});

  std::erase_if(held_denials_, [&](const Event& held) { return is_search_variant(held.host, query.name); });

  const bool wants_address = query.type == DnsType::a;
  const auto name = query.name.ends_with('.') ? std::nullopt : Host::parse(query.name);
  if (!name || name->name() == nullptr) return respond(deny(query.name, query.type, {Reason::invalid_name}));
  if (name->is_localhost())
    return respond(wants_address ? DnsAnswer{DnsCode::ok, {record_of(loopback_v4)}} : DnsAnswer{});
  if (wants_address) return answer_address(*name, respond);
  if (query.type == DnsType::srv && is_web_service_of_allowed(*name)) return respond({DnsCode::no_such_name});
  if (query.type == DnsType::srv || query.type == DnsType::txt || query.type == DnsType::mx) {
    return forward(*name, query.type, respond);
  }
  const policy::Verdict verdict = judge_.admit_lookup(*name);
  respond(verdict.allowed() || gate_.would_ask(verdict) ? DnsAnswer{}
                                                        : deny(query.name, query.type, verdict));
}

/// apt asks for this before it looks its mirror up, and does without it. That is no denial.
bool Nameserver::is_web_service_of_allowed(const Host& name) const {
  return std::ranges::any_of(spellings("_http._tcp.", "_https._tcp."), [&](std::string_view service) {
    const auto host =
        name.name()->starts_with(service) ? Host::parse(name.name()->substr(service.size())) : std::nullopt;
    return host && judge_.admit_lookup(*host).allowed() && !judge_.admit_lookup(name).allowed();
  });
}

void Nameserver::answer_reverse(IpAddress address, const Respond& respond) const {
  const Host* name = table_.find(address);
  if (name == nullptr) return respond({DnsCode::no_such_name});
  respond({DnsCode::ok, {{answer_ttl, encode_dns_name(*name->name())}}});
}

void Nameserver::answer_address(const Host& name, const Respond& respond) {
  if (!table_.has_room_for(name) && judge_.admit_lookup(name).allowed()) {
    return respond(deny(*name.name(), DnsType::a, {Reason::dns_limit}));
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
  if (!decision.verdict.allowed()) return deny(*name.name(), DnsType::a, decision.verdict);

  Event event = lookup_event(*name.name(), DnsType::a, decision.verdict);
  if (decision.lookup.status != Lookup::Status::found) {
    event.verdict = Event::Outcome::failed;
    event.error = decision.lookup.error;
    ledger_.record_decision(std::move(event));
    return {decision.lookup.status == Lookup::Status::failed ? DnsCode::server_failure
                                                             : DnsCode::no_such_name};
  }

  // A true address is of use only where the guest's packets to it reach us, and can't be taken for synthetic.
  DnsAnswer answer{.canonical_name = decision.lookup.canonical_name};
  for (const IpAddress address :
       answers_ == control::DnsAnswers::real ? decision.lookup.addresses : std::vector<IpAddress>()) {
    const bool routable = address.is_v4() && !address.is_loopback() &&
                          policy::classify(address, {}) != policy::AddressClass::forbidden;
    if (routable && real_addresses_.note(name, address)) answer.records.push_back(record_of(address));
  }
  if (answer.records.empty()) {
    const auto address = table_.assign(name);
    if (!address) return deny(*name.name(), DnsType::a, {Reason::dns_limit});
    answer.records.push_back(record_of(*address));
  }
  ledger_.record_decision(std::move(event));
  return answer;
}

DnsAnswer Nameserver::deny(const std::string& name, DnsType type, const policy::Verdict& verdict) {
  if (!repeats_denial(name, type) && !was_search_variant(name)) {
    record_denial(lookup_event(name, type, verdict));
  }
  // Not REFUSED, which would end a resolver's search list.
  return {verdict.denial == Reason::dns_limit ? DnsCode::server_failure : DnsCode::no_such_name};
}

/// A search variant comes just before or after the name that it was made from, which has a decision of its
/// own.
void Nameserver::record_denial(Event event) {
  event.source = source_;
  if (std::ranges::none_of(search_,
                           [&](const std::string& domain) { return event.host.ends_with('.' + domain); }))
    return ledger_.record_decision(std::move(event));
  held_denials_.push_back(std::move(event));
  if (held_denials_.size() >= limits_.pending_queries) return settle_denials();
  if (!settle_.running()) settle_.start(std::chrono::milliseconds(500), [this] { settle_denials(); });
}

void Nameserver::settle_denials() {
  settle_.cancel();
  for (Event& event : std::exchange(held_denials_, {})) ledger_.record_decision(std::move(event));
}

bool Nameserver::is_search_variant(const std::string& name, const std::string& base) const {
  return name.starts_with(base + '.') && contains(search_, name.substr(base.size() + 1));
}

bool Nameserver::was_search_variant(const std::string& name) const {
  return std::ranges::any_of(search_, [&](const std::string& domain) {
    if (!name.ends_with('.' + domain)) return false;
    const std::string base = name.substr(0, name.size() - domain.size() - 1);
    const auto host = Host::parse(base);
    const auto denied = denied_lookups_.find(base);
    return (denied != denied_lookups_.end() &&
            Clock::now() - denied->second.time < std::chrono::seconds(2)) ||
           (host && judge_.admit_lookup(*host).allowed());
  });
}

/// A client that wants to connect asks for A, AAAA and perhaps HTTPS together. That is one denial.
bool Nameserver::repeats_denial(const std::string& name, DnsType type) {
  if (type != DnsType::a && type != DnsType::aaaa && type != DnsType::https) return false;
  if (denied_lookups_.size() >= limits_.pending_queries) denied_lookups_.clear();
  DeniedLookup& lookup = denied_lookups_[name];
  const Instant now = Clock::now();
  const bool repeats = now - lookup.time < std::chrono::seconds(2) && !contains(lookup.types, type);
  if (!repeats) lookup = {now};
  lookup.types.push_back(type);
  return repeats;
}

void Nameserver::forward(const Host& name, DnsType type, const Respond& respond) {
  if (forwarded_ >= limits_.pending_queries) return respond(deny(*name.name(), type, {Reason::dns_limit}));
  ++forwarded_;
  gate_.query(name, type, [=, this](const policy::Verdict& verdict, const Resolver::Result& result) {
    --forwarded_;
    Event event = lookup_event(*name.name(), type, verdict);
    if (!result.error.empty()) {
      event.verdict = Event::Outcome::failed;
      event.error = "the lookup failed: " + result.error;
    }
    ledger_.record_decision(std::move(event));
    respond(result.answer);
  });
}

void Nameserver::set_hosts_file(std::string_view content, bool shares) {
  loopback_aliases_ = control::allowed_loopback_aliases(content, judge_);
  if (!shares) return;
  hosts_file_ = RealAddressMap();
  const auto entries = control::parse_hosts_file(content);
  for (auto entry = entries.rbegin(); entry != entries.rend();
       ++entry) {  // So that the first line comes first.
    const auto& [text, address] = *entry;
    const auto name = address == IpAddress(0) ? std::nullopt : Host::parse(text);  // Block lists use 0.0.0.0.
    if (!name || name->name() == nullptr) continue;
    // Loopback has many names, and only a rule says that one of them was meant.
    const auto is_named_by_rule = [&] {
      const policy::Verdict verdict = judge_.admit_lookup(*name);
      return verdict.allowed() && verdict.by_rule;
    };
    if (!address.is_loopback() || is_named_by_rule()) hosts_file_.note(*name, address);
  }
}

DialRequest Nameserver::interpret(const Endpoint& endpoint, policy::Transport transport) {
  const auto to = [&](const Host& host) { return policy::Destination{host, endpoint.port, transport}; };
  if (const Host* name = table_.find(endpoint.address))
    return {.destination = to(*name), .alias = endpoint.address};
  // The guest's loopback is its own, so the router's address stands in for the host's where a rule names
  // that.
  if (auto loopback = endpoint.address == guest_network::router
                          ? judge_.host_loopback(endpoint.port, transport, loopback_aliases_)
                          : std::nullopt)
    return {.destination = std::move(*loopback), .alias = endpoint.address};

  const Host* likeliest = nullptr;
  for (RealAddressMap* map : {&real_addresses_, &hosts_file_}) {
    for (const Host& name : map->names_at(endpoint.address)) {
      if (likeliest == nullptr) likeliest = &name;
      if (!judge_.admit(to(name)).allowed()) continue;
      map->prefer(name, endpoint.address);  // So that the next connect finds it at once.
      return {.destination = to(name), .pinned = endpoint.address};
    }
  }
  const Host literal(endpoint.address);
  if (likeliest == nullptr || judge_.admit(to(literal)).by_rule) return {to(literal)};
  return {.destination = to(*likeliest), .pinned = endpoint.address};
}

}  // namespace pvisor::engine
