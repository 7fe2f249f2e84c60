#include <linux/tcp.h>
#include <netinet/in.h>

#include <list>
#include <map>

#include "parent_tunnel.hpp"
#include "pvisor/base/error.hpp"
#include "pvisor/engine/egress/connector.hpp"
#include "pvisor/os/sockets.hpp"

namespace pvisor::engine {
namespace {

void set_tcp_options(int socket, const Endpoint& remote) {
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  // A flow has no idle timeout. Probes keep middleboxes from forgetting it, and find a peer that is gone.
  set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, 60);
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  // On the web's ports the client speaks first, so its data can carry the handshake's last ACK. Without any,
  // that goes within 200 ms.
  if (remote.port == 80 || remote.port == 443) set_option(socket, IPPROTO_TCP, TCP_DEFER_ACCEPT, 1);
}

/// Each with the time until which no tunnel to it is asked for.
using Destinations = std::map<std::string, Instant>;

bool is_plain_http(const policy::Destination& destination) {
  return destination.transport == policy::Transport::http || destination.port == 80 ||
         destination.port == 8080;
}

class HappyEyeballs final : public Operation {
 public:
  HappyEyeballs(Reactor& reactor, Permit permit, Destinations& without_tunnel,
                std::function<void(Connection)> done)
      : reactor_(reactor),
        without_tunnel_(without_tunnel),
        permit_(std::move(permit)),
        done_(std::move(done)),
        attempt_delay_(reactor) {
    start_next();
  }

 private:
  void start_next() {
    const auto endpoints = permit_.endpoints();
    while (next_ < endpoints.size()) {
      const Endpoint endpoint = endpoints[next_++];
      const bool udp = permit_.destination().transport == policy::Transport::udp;
      Fd socket = udp ? start_connecting(endpoint, SOCK_DGRAM)
                      : start_connecting(endpoint, SOCK_STREAM, set_tcp_options);
      if (!socket) {
        note_failure(endpoint, errno);
        continue;
      }
      const auto attempt =
          attempts_.insert(attempts_.end(), Connection{Watch(reactor_, std::move(socket)), endpoint});
      attempt->socket.when_writable([this, attempt] { on_answer(attempt); });
      if (next_ < endpoints.size())
        attempt_delay_.start(std::chrono::milliseconds(250), [this] { start_next(); });
      return;
    }
    if (attempts_.empty())
      attempt_delay_.start({}, [this] { std::exchange(done_, nullptr)(std::move(failure_)); });
  }

  void on_answer(std::list<Connection>::iterator attempt) {
    if (const int error = connect_error(attempt->socket.fd())) {
      note_failure(attempt->endpoint, error);
      attempts_.erase(attempt);
      return start_next();
    }
    Connection winner = std::move(*attempt);
    attempts_.clear();
    attempt_delay_.cancel();
    if (permit_.parent() == nullptr) return std::exchange(done_, nullptr)(std::move(winner));
    const auto refused = without_tunnel_.find(permit_.destination().to_string());
    winner.is_tunnel = refused == without_tunnel_.end() || refused->second < Clock::now();
    if (!winner.is_tunnel) return std::exchange(done_, nullptr)(std::move(winner));
    tunnel_ = open_tunnel(reactor_, std::move(winner), permit_,
                          [this](Connection tunnel) { on_tunnel(std::move(tunnel)); });
  }

  /// A tunnel comes first, since it also carries WebSocket and what is not HTTP at all.
  void on_tunnel(Connection tunnel) {
    if (tunnel.error_number != EACCES || !is_plain_http(permit_.destination()))
      return std::exchange(done_, nullptr)(std::move(tunnel));
    if (without_tunnel_.size() >= 4096) without_tunnel_.clear();
    without_tunnel_[permit_.destination().to_string()] = Clock::now() + std::chrono::minutes(1);
    next_ = 0;
    start_next();
  }

  void note_failure(const Endpoint& endpoint, int error) {
    // That the host has no route for one family says less than what happened to the other.
    if (failure_.error_number != 0 &&
        (error == ENETUNREACH || error == EADDRNOTAVAIL || error == EAFNOSUPPORT))
      return;
    failure_ = {
        {}, endpoint, error, (permit_.parent() != nullptr ? "the parent proxy: " : "") + error_text(error)};
  }

  Reactor& reactor_;
  Destinations& without_tunnel_;
  Permit permit_;
  std::function<void(Connection)> done_;
  std::size_t next_ = 0;
  std::list<Connection> attempts_;
  Connection failure_;
  Timer attempt_delay_;
  Pending tunnel_;
};

class SocketConnector : public Connector {
 public:
  explicit SocketConnector(Reactor& reactor) : reactor_(reactor) {}

  Pending connect(const Permit& permit, std::function<void(Connection)> done) override {
    return std::make_unique<HappyEyeballs>(reactor_, permit, without_tunnel_, std::move(done));
  }

 private:
  Reactor& reactor_;
  Destinations without_tunnel_;
};

}  // namespace

std::unique_ptr<Connector> make_socket_connector(Reactor& reactor) {
  return std::make_unique<SocketConnector>(reactor);
}

}  // namespace pvisor::engine
