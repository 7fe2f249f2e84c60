#pragma once

#include <map>

#include "pvisor/engine/dns/nameserver.hpp"
#include "pvisor/engine/egress/dialer.hpp"
#include "pvisor/engine/flow/service.hpp"

namespace pvisor::engine {

/// The far end for one TCP connection of the guest: an upstream that is connected, or one of our services.
class Backend {
 public:
  Backend() = default;

  /// False if the connection is refused.
  explicit operator bool() const { return upstream_ || slot_; }
  /// As a Service does. The backend must outlive the result.
  Pending serve(Stream& client, Callback done);

 private:
  friend class Dispatcher;

  FlowContext* context_ = nullptr;
  std::unique_ptr<Upstream> upstream_;
  const Service* service_ = nullptr;
  FlowTable::Slot slot_;
  Endpoint dialled_;
};

/// Finds where the guest's traffic to an address goes. The address is as the guest knows it: synthetic,
/// literal, or that of one of our services.
class Dispatcher {
 public:
  Dispatcher(FlowContext& context, Dialer& dialer, Nameserver& nameserver);

  /// Offers a service on a TCP port of the router.
  void offer(std::uint16_t port, Service service) { services_[port] = std::move(service); }
  const Service& dns_service() const { return services_.at(guest_network::dns_port); }

  // Each calls back once, later.
  Pending connect(const Endpoint& endpoint, Source source, std::function<void(Backend)> done);
  Pending open_udp(const Endpoint& endpoint, Source source, Dialer::Done done);

  /// For a client that has come straight to a service. A refusal is counted.
  Backend backend_for(const Service& service, const Endpoint& dialled);
  /// Records UDP that a driver could not carry.
  void note_refused_udp(const Endpoint& endpoint);

 private:
  FlowContext& context_;
  Dialer& dialer_;
  Nameserver& nameserver_;
  std::map<std::uint16_t, Service> services_;
};

}  // namespace pvisor::engine
