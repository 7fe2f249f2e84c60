#include "pvisor/sandbox/network/port_forwarder.hpp"

#include "pvisor/base/limits.hpp"
#include "pvisor/os/sockets.hpp"
#include "pvisor/stream/pump.hpp"
#include "pvisor/stream/socket_stream.hpp"

namespace pvisor::sandbox {

class PortForwarder::Connection final : Pump::Observer {
 public:
  Connection(PortForwarder& owner, Fd client, std::vector<Endpoint> servers, Callback leave)
      : owner_(owner),
        servers_(std::move(servers)),
        client_(owner.reactor_, owner.budget_, std::move(client)),
        leave_(std::move(leave)) {
    ++owner_.open_;
    connect_next();
  }

  void workload_exited() {
    if (pump_) pump_->workload_exited();
    exited_ = true;
  }

  void abort() {
    if (!leave_) return;
    if (!pump_) return give_up();
    cut_short_ = pump_->undelivered() > 0;
    pump_->close(true);
  }

 private:
  void connect_next() {
    if (servers_.empty()) return give_up();
    Fd socket = owner_.network_ ? owner_.network_->start_connecting(servers_.front())
                                : start_connecting(servers_.front());
    servers_.erase(servers_.begin());
    if (!socket) return connect_next();
    connecting_ = Watch(owner_.reactor_, std::move(socket));
    connecting_.when_writable([this] {
      if (connect_error(connecting_.fd()) != 0) return connect_next();
      Stream& server = server_.emplace(owner_.reactor_, owner_.budget_, connecting_.release());
      const bool serves = owner_.role_ == WorkloadIs::server;
      pump_.emplace(owner_.reactor_, serves ? server : client_, serves ? client_ : server,
                    static_cast<Observer&>(*this), Limits().delivery_stall);
      exited_ ? pump_->workload_exited() : pump_->advance();
    });
  }

  void give_up() {
    connecting_ = {};
    client_.close(true);
    on_ended(Pump::Outcome::reset);
  }

  void on_ended(Pump::Outcome outcome) override {
    std::exchange(leave_, nullptr)();
    owner_.on_connection_ended(cut_short_ || outcome == Pump::Outcome::stalled);
  }

  PortForwarder& owner_;
  std::vector<Endpoint> servers_;
  SocketStream client_;
  Watch connecting_;
  std::optional<SocketStream> server_;
  std::optional<Pump> pump_;
  Callback leave_;
  bool exited_ = false;
  bool cut_short_ = false;
};

PortForwarder::PortForwarder(Reactor& reactor, WorkloadIs role)
    : reactor_(reactor), role_(role), budget_(Limits().buffer_bytes), connections_(reactor) {}

PortForwarder::~PortForwarder() = default;

void PortForwarder::add(Fd listener, std::vector<Endpoint> servers) {
  listeners_.emplace_back(reactor_, std::move(listener), [this, servers = std::move(servers)](Fd client) {
    connections_.add(*this, std::move(client), servers);
  });
}

void PortForwarder::finish(std::function<void(std::size_t)> done) {
  listeners_.clear();
  connections_.for_each([](Connection& connection) { connection.workload_exited(); });
  on_finished_ = std::move(done);
  check_finished();
}

void PortForwarder::abort() {
  listeners_.clear();
  connections_.for_each([](Connection& connection) { connection.abort(); });
}

void PortForwarder::on_connection_ended(bool undelivered) {
  --open_;
  undelivered_ += undelivered ? 1 : 0;
  check_finished();
}

void PortForwarder::check_finished() {
  if (open_ == 0 && on_finished_) std::exchange(on_finished_, nullptr)(undelivered_);
}

}  // namespace pvisor::sandbox
