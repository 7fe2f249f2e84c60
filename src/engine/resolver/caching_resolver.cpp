#include "pvisor/engine/resolver/caching_resolver.hpp"

namespace pvisor::engine {

using namespace std::chrono_literals;

/// Asks for each candidate in turn, A and AAAA together, until one has addresses.
class CachingResolver::Search {
 public:
  Search(CachingResolver& cache, std::string name, Strings candidates, bool keep_failure)
      : cache_(cache),
        name_(std::move(name)),
        candidates_(std::move(candidates)),
        keep_failure_(keep_failure),
        grace_(cache.reactor_) {}

  void ask_next() {
    if (next_ == candidates_.size()) {
      const Lookup::Status status = error_.empty() ? Lookup::Status::no_such_name : Lookup::Status::failed;
      return cache_.conclude(name_, {status, {}, error_.empty() ? "no such name" : error_},
                             keep_failure_ ? 30s : 0s);
    }
    unanswered_ = 2;
    for (const DnsType type : {DnsType::a, DnsType::aaaa}) {
      auto take = lifetime_.guard([this](const Resolver::Result& result) { this->take(result); });
      ++cache_.queries_;
      cache_.resolver_.query(candidates_[next_], type,
                             [&cache = cache_, take](const Resolver::Result& result) mutable {
                               --cache.queries_;
                               take(result);
                             });
    }
    ++next_;
  }

  std::vector<Done> waiters;

 private:
  static constexpr std::size_t most_per_family = 32;

  void take(const Resolver::Result& result) {
    if (!result.error.empty()) error_ = "the lookup failed: " + result.error;
    for (const DnsRecord& record : result.answer.records) {
      const auto address = IpAddress::from_bytes(record.data);
      auto& family = record.data.size() == 4 ? v4_ : v6_;
      if (address && family.size() < most_per_family) family.push_back(*address);
      ttl_ = std::min<Duration>(ttl_, std::chrono::seconds(record.ttl));
    }
    if (!result.answer.records.empty()) canonical_name_ = result.answer.canonical_name;
    const bool found = !v4_.empty() || !v6_.empty();
    if (--unanswered_ == 0) return found ? succeed() : ask_next();
    // Some networks never answer AAAA. The guest has no such excuse for losing A, so that is waited for.
    if (!v4_.empty()) grace_.start(250ms, [this] { succeed(); });
  }

  void succeed() {
    Lookup lookup{.status = Lookup::Status::found, .canonical_name = canonical_name_};
    for (std::size_t i = 0; i < std::max(v4_.size(), v6_.size()); ++i) {
      if (i < v4_.size()) lookup.addresses.push_back(v4_[i]);
      if (i < v6_.size()) lookup.addresses.push_back(v6_[i]);
    }
    // Half an answer may lack the only family that this host can reach, so it is soon asked for again.
    if (!error_.empty() || unanswered_ > 0) ttl_ = std::min<Duration>(ttl_, error_.empty() ? 5s : 2s);
    // Even a TTL of 0 must last from the guest's query to its connect.
    cache_.conclude(name_, lookup, std::max<Duration>(ttl_, 1s));
  }

  CachingResolver& cache_;
  std::string name_;
  Strings candidates_;
  bool keep_failure_;
  std::size_t next_ = 0;
  int unanswered_ = 0;
  std::vector<IpAddress> v4_;
  std::vector<IpAddress> v6_;
  Duration ttl_ = Duration::max();
  std::string error_;
  std::string canonical_name_;
  Timer grace_;
  Lifetime lifetime_;
};

CachingResolver::CachingResolver(Reactor& reactor, Resolver& resolver, const Limits& limits)
    : reactor_(reactor), resolver_(resolver), limits_(limits) {}
CachingResolver::~CachingResolver() = default;

void CachingResolver::configure(control::ResolverSettings settings) {
  settings_ = std::move(settings);
  kept_.clear();
  resolver_.configure(settings_);
}

void CachingResolver::set_hosts_file(std::string content) {
  hosts_file_ = std::move(content);
  hosts_.reset();
}

const Lookup* CachingResolver::known(const policy::Host& name) {
  static const Lookup loopback{Lookup::Status::found, {loopback_v4, loopback_v6()}};
  if (name.is_localhost()) return &loopback;
  if (!hosts_) {
    hosts_.emplace();
    for (const auto& [host, address] : control::parse_hosts_file(std::exchange(hosts_file_, {}))) {
      hosts_->try_emplace(host, Lookup{Lookup::Status::found}).first->second.addresses.push_back(address);
    }
  }
  if (const auto entry = hosts_->find(*name.name()); entry != hosts_->end()) return &entry->second;
  const auto entry = kept_.find(*name.name());
  return entry != kept_.end() && Clock::now() < entry->second.until ? &entry->second.lookup : nullptr;
}

void CachingResolver::look_up(const policy::Host& name, const Options& options, Done done) {
  if (const IpAddress* literal = name.address()) return done({Lookup::Status::found, {*literal}});
  if (const Lookup* lookup = known(name)) return done(*lookup);

  const std::string& text = *name.name();
  auto search = searches_.find(text);
  const bool is_new = search == searches_.end();
  if (waiting_ >= limits_.flows + limits_.pending_queries ||
      (is_new && queries_ >= 2 * limits_.pending_queries)) {
    return done({Lookup::Status::over_limit});
  }
  if (is_new) {
    Strings candidates;
    for (const std::string& domain : static_cast<unsigned>(std::ranges::count(text, '.')) >= settings_.ndots
                                         ? Strings()
                                         : settings_.search) {
      const auto longer = policy::Host::parse(std::string(text).append(".").append(domain));
      if (longer && longer->name() != nullptr && options.may_ask(*longer))
        candidates.push_back(*longer->name());
    }
    candidates.push_back(text);
    search = searches_.emplace(text, std::make_unique<Search>(*this, text, candidates, options.keep_failure))
                 .first;
    search->second->ask_next();
  }
  ++waiting_;
  search->second->waiters.push_back(std::move(done));
}

void CachingResolver::conclude(const std::string& name, const Lookup& lookup, Duration ttl) {
  const auto search = searches_.extract(name);
  if (ttl > Duration::zero()) {
    if (kept_.size() > limits_.dns_names && !kept_.contains(name)) kept_.erase(kept_.begin());
    kept_[name] = {lookup, Clock::now() + ttl};
  }
  waiting_ -= search.mapped()->waiters.size();
  for (const Done& done : search.mapped()->waiters) done(lookup);
}

}  // namespace pvisor::engine
