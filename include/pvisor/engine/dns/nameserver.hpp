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

  Nameserver(Gate& gate, record::Ledger& ledger, const Limits& limits, control::DnsAnswers answers);

  /// Replies at once or later. False, and no reply, if `message` is not a query.
  bool answer(Bytes message, bool over_udp, Reply reply);

  const policy::Host* name_at(IpAddress synthetic) const { return table_.find(synthetic); }
  /// The guest may have learnt this true address without asking us.
  void sight(const policy::Host& name, IpAddress address) { real_addresses_.note(name, address); }
  /// What the guest means by an address.
  DialRequest interpret(const Endpoint& endpoint, policy::Transport transport) const;

 private:
  using Respond = std::function<void(const DnsAnswer&)>;

  void answer(const DnsQuery& query, const Respond& respond);
  void answer_address(const policy::Host& name, const Respond& respond);
  DnsAnswer address_answer(const policy::Host& name, const Gate::NameDecision& decision);
  DnsAnswer deny(const std::string& name, const policy::Verdict& verdict);
  void forward(const policy::Host& name, DnsType type, const Respond& respond);

  Gate& gate_;
  record::Ledger& ledger_;
  Limits limits_;
  control::DnsAnswers answers_;
  NameTable table_;
  RealAddressMap real_addresses_;
  std::size_t forwarded_ = 0;
  std::size_t unasked_names_ = 0;
};

}  // namespace pvisor::engine
