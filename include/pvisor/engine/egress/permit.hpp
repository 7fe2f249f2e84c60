#pragma once

#include "pvisor/control/parent_proxy.hpp"
#include "pvisor/policy/judge.hpp"

namespace pvisor::engine {

/// Permission to dial. Only the gate makes one, and the connector takes nothing else.
class Permit {
 public:
  const policy::Destination& destination() const { return flow_.destination; }
  const policy::AllowedFlow& flow() const { return flow_; }
  const policy::Verdict& verdict() const { return verdict_; }
  /// The addresses that were checked, or those of the parent proxy.
  std::span<const Endpoint> endpoints() const { return endpoints_; }
  const control::ParentProxy* parent() const { return parent_; }

 private:
  friend class Gate;
  Permit(policy::AllowedFlow flow, policy::Verdict verdict, std::span<const IpAddress> dialled,
         const control::ParentProxy* parent);

  policy::AllowedFlow flow_;
  policy::Verdict verdict_;
  std::vector<Endpoint> endpoints_;
  const control::ParentProxy* parent_;
};

}  // namespace pvisor::engine
