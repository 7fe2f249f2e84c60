#include "broker_port.hpp"

#include <poll.h>

#include "pvisor/control/broker_protocol.hpp"

namespace pvisor::engine {
namespace {

using control::BrokerBody;
using control::BrokerKind;

/// Answers DNS on one end of a packet pair. Whatever else the workload sends there goes nowhere.
class PairResolver final : public Operation {
 public:
  PairResolver(FlowContext& context, Nameserver& nameserver, Fd socket, Callback leave)
      : socket_(context.reactor, std::move(socket)) {
    socket_.whenever_readable([this, &context, &nameserver, leave = std::move(leave)] {
      std::array<std::uint8_t, 2048> query{};
      const ssize_t size = recv(socket_.fd(), query.data(), query.size(), MSG_DONTWAIT);
      if (size < 0 && errno == EAGAIN) return;
      if (size <= 0) {
        socket_ = {};
        return leave();
      }
      const auto reply = [this](Bytes answer) {
        send(socket_.fd(), answer.data(), answer.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
      };
      if (!nameserver.answer(Bytes(query).first(static_cast<std::size_t>(size)), true,
                             lifetime_.guard(reply))) {
        ++context.ledger.counters().unsupported_packets;
      }
    });
  }

 private:
  Watch socket_;
  Lifetime lifetime_;
};

}  // namespace

BrokerPort::BrokerPort(FlowContext& context, Dispatcher& dispatcher, Nameserver& nameserver, Fd channel)
    : context_(context),
      dispatcher_(dispatcher),
      nameserver_(nameserver),
      channel_(context.reactor, std::move(channel)),
      clients_(context),
      resolvers_(context.reactor) {
  channel_.listen([this](Message message) { on_message(std::move(message)); }, [this] { waiting_.clear(); });
}

void BrokerPort::workload_exited() {
  channel_.dispatch_waiting();
  opening_ = false;
  std::erase_if(waiting_, [](const auto& entry) { return !entry.second.backend; });
}

void BrokerPort::on_message(Message message) {
  const BrokerBody body = BrokerBody::decode(message.body);
  const auto kind = message.as<BrokerKind>();
  if (kind == BrokerKind::open) {
    if (!opening_) return;
    waiting_[body.id].connecting = dispatcher_.connect(
        body.endpoint, [this, id = body.id](Backend backend) { on_backend(id, std::move(backend)); });
  } else if (kind == BrokerKind::refused_udp) {
    dispatcher_.note_refused_udp(body.endpoint);
  } else if (kind == BrokerKind::dns) {
    if (message.descriptors.empty() || resolvers_.size() >= 2 * context_.limits.flows) {
      ++context_.ledger.counters().failures;
      return;
    }
    resolvers_.add<PairResolver>(context_, nameserver_, message.take_descriptor());
  } else if (auto entry = waiting_.extract(body.id);
             entry && kind == BrokerKind::relay && !message.descriptors.empty()) {
    clients_.serve(message.take_descriptor(), std::move(entry.mapped().backend),
                   SocketClients::Origin::our_network);
  }
}

void BrokerPort::on_backend(std::uint32_t id, Backend backend) {
  // As on a link, where every refusal is a reset.
  channel_.send(BrokerKind::opened, BrokerBody{.id = id, .error = backend ? 0 : ECONNREFUSED}.encode());
  if (backend) {
    waiting_[id].backend = std::move(backend);
  } else {
    waiting_.erase(id);
  }
}

}  // namespace pvisor::engine
