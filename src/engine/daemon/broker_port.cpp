#include "broker_port.hpp"

#include <poll.h>

#include "pvisor/control/broker_protocol.hpp"
#include "pvisor/engine/flow/socket_flow.hpp"

namespace pvisor::engine {
namespace {

using control::BrokerBody;
using control::BrokerKind;

/// DnsAnswers DNS on one end of a packet pair. Whatever else the workload sends there goes nowhere.
class PairResolver final : public Operation {
 public:
  PairResolver(Egress& egress, Fd socket, Callback leave) : socket_(egress.reactor(), std::move(socket)) {
    socket_.whenever_readable([this, &egress, leave = std::move(leave)] {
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
      if (!egress.nameserver().answer(Bytes(query).first(static_cast<std::size_t>(size)), true,
                                      lifetime_.guard(reply))) {
        ++egress.ledger().counters().unsupported_packets;
      }
    });
  }

 private:
  Watch socket_;
  Lifetime lifetime_;
};

}  // namespace

BrokerPort::BrokerPort(Egress& egress, Fd channel)
    : egress_(egress),
      channel_(egress.reactor(), std::move(channel)),
      flows_(egress.reactor()),
      resolvers_(egress.reactor()) {
  channel_.listen([this](Message message) { on_message(std::move(message)); }, [this] { waiting_.clear(); });
}

void BrokerPort::wind_down() {
  opening_ = false;
  std::erase_if(waiting_, [](const auto& entry) { return !entry.second.upstream; });
}

void BrokerPort::on_message(Message message) {
  const BrokerBody body = BrokerBody::decode(message.body);
  const auto kind = message.as<BrokerKind>();
  if (kind == BrokerKind::open) {
    if (!opening_) return;
    waiting_[body.id].dial =
        egress_.dial(body.endpoint, policy::Transport::tcp_tunnel,
                     [this, id = body.id](Opened opened) { on_opened(id, std::move(opened)); });
  } else if (kind == BrokerKind::dns) {
    if (message.descriptors.empty() || !egress_.admits_client(resolvers_.size())) return;
    resolvers_.add<PairResolver>(egress_, message.take_descriptor());
  } else if (auto entry = waiting_.extract(body.id); entry && entry.mapped().upstream) {
    std::unique_ptr<Upstream>& upstream = entry.mapped().upstream;
    if (kind != BrokerKind::relay || message.descriptors.empty()) return upstream->close(true);
    flows_.add<SocketFlow>(Watch(egress_.reactor(), message.take_descriptor()), std::move(upstream),
                           SocketFlow::Leftovers{});
  }
}

void BrokerPort::on_opened(std::uint32_t id, Opened opened) {
  // As on a link, where every refusal is a reset.
  channel_.send(BrokerKind::opened,
                BrokerBody{.id = id, .error = opened.upstream ? 0 : ECONNREFUSED}.encode());
  if (opened.upstream) {
    waiting_[id].upstream = std::move(opened.upstream);
  } else {
    waiting_.erase(id);
  }
}

}  // namespace pvisor::engine
