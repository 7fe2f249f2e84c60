#pragma once

#include <functional>

#include "pvisor/engine/dns/name_table.hpp"
#include "pvisor/engine/dns/real_address_map.hpp"
#include "pvisor/engine/egress/gate.hpp"
#include "pvisor/record/ledger.hpp"

namespace pvisor::engine {

/// The guest's resolver, and the memory of which name each address it gave out stands for.
class Nameserver {
 public:
  using Reply = std::function<void(Bytes)>;

  Nameserver(Reactor& reactor, Gate& gate, const policy::Judge& judge, record::Ledger& ledger,
             const Limits& limits, control::DnsAnswers answers);

  /// Replies at once or later. False, and no reply, if `message` is not a query.
  bool answer(Bytes message, bool over_udp, Reply reply, Source source = 0);

  const policy::Host* name_at(IpAddress synthetic) const { return table_.find(synthetic); }
  /// A guest that `shares` the host's file connects to the true addresses in it.
  void set_hosts_file(std::string_view content, bool shares);
  /// For a guest that reads the host's resolv.conf, and so tries each name in these domains too.
  void set_search_list(Strings domains) { search_ = std::move(domains); }
  /// Records the denials that were held back to see whether they were such tries.
  void settle_denials();
  /// What the guest means by an address.
  DialRequest interpret(const Endpoint& endpoint, policy::Transport transport);

 private:
  using Respond = std::function<void(const DnsAnswer&)>;

  void answer(const DnsQuery& query, const Respond& respond);
  bool is_web_service_of_allowed(const policy::Host& name) const;
  void answer_reverse(IpAddress address, const Respond& respond) const;
  void answer_address(const policy::Host& name, const Respond& respond);
  DnsAnswer address_answer(const policy::Host& name, const Gate::NameDecision& decision);
  DnsAnswer deny(const std::string& name, DnsType type, const policy::Verdict& verdict);
  void record_denial(record::Event event);
  bool is_search_variant(const std::string& name, const std::string& base) const;
  bool was_search_variant(const std::string& name) const;
  bool repeats_denial(const std::string& name, DnsType type);
  void forward(const policy::Host& name, DnsType type, const Respond& respond);

  /// The queries for one name that were denied together.
  struct DeniedLookup {
    Instant time;
    std::vector<DnsType> types;
  };

  Gate& gate_;
  const policy::Judge& judge_;
  record::Ledger& ledger_;
  Limits limits_;
  control::DnsAnswers answers_;
  NameTable table_;
  RealAddressMap real_addresses_;
  RealAddressMap hosts_file_;
  std::unordered_map<std::string, DeniedLookup> denied_lookups_;
  std::vector<policy::Host> loopback_aliases_;
  Strings search_;
  std::vector<record::Event> held_denials_;
  Timer settle_;
  Source source_ = 0;  // Of the query that is being answered. The policy denies one at once.
  std::size_t forwarded_ = 0;
  std::size_t unasked_names_ = 0;
};

}  // namespace pvisor::engine
