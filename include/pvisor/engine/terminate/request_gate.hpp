#pragma once

#include "pvisor/engine/flow/context.hpp"
#include "pvisor/engine/secrets/vault.hpp"

namespace pvisor::engine {

/// Decides on each request to a host whose requests are read, records it, and gives it its filters.
class RequestGate {
 public:
  /// Returns a filter that records the request, or nothing.
  using Capture = std::function<std::unique_ptr<HttpFilter>(const policy::Request&)>;

  RequestGate(FlowContext& context, Gate& gate, Vault& vault, Capture capture)
      : context_(context), gate_(gate), vault_(vault), capture_(std::move(capture)) {}

  /// `destination` is what was dialled, or is to be.
  RequestPlan plan(const policy::Destination& destination, bool tls, const HttpHead& head);

 private:
  Forward forward(const policy::Request& request, const policy::Verdict& verdict);
  void put_to_person(Forward& plan, const policy::Request& request);
  HttpReply refuse(const policy::Request& request, const policy::Verdict& verdict, std::string advice = {});

  FlowContext& context_;
  Gate& gate_;
  Vault& vault_;
  Capture capture_;
};

}  // namespace pvisor::engine
