#include "pvisor/sandbox/network/multiplexer.hpp"

#include "pvisor/base/limits.hpp"
#include "pvisor/stream/memory_stream.hpp"
#include "pvisor/stream/pump.hpp"
#include "pvisor/stream/socket_stream.hpp"

namespace pvisor::sandbox {
namespace {

/// Each body is a connection's number, a second number, and any data.
enum class Frame : std::uint8_t {
  open,  ///< The target.
  data,
  credit,  ///< How many more bytes may be sent.
  finish,
  close,    ///< A Pump::Outcome.
  no_more,  ///< The guest will open no more.
};

constexpr std::size_t window = std::size_t{256} << 10;
constexpr std::size_t most_connections = 1024;

void send_frame(Channel& channel, Frame frame, std::uint32_t id, std::size_t number = 0, Bytes data = {}) {
  channel.send(frame, as_text(Writer().u32(id).u32(number).bytes(data).take()));
}

}  // namespace

class Multiplexer::Connection final : MemoryStream::Peer, Pump::Observer {
 public:
  Connection(Multiplexer& owner, std::uint32_t id, Fd socket)
      : owner_(owner),
        id_(id),
        socket_(owner.reactor_, owner.budget_, std::move(socket)),
        remote_(owner.budget_, *this),
        pump_(owner.reactor_, end_on(Side::guest), end_on(Side::host), *this, Limits().delivery_stall) {}

  Pump& pump() { return pump_; }
  /// On the host, the guest may have more on its way until it has closed.
  void on_workload_exit() {
    if (owner_.side_ == Side::guest || is_closed_) pump_.workload_exited();
  }

  void take(Frame frame, std::uint32_t number, Bytes data) {
    if (pump_.has_ended() || is_closed_) return;
    if (frame == Frame::data && (unacknowledged_ += data.size()) > window) return pump_.close(true);
    if (frame == Frame::data) remote_.output.append(data);
    if (frame == Frame::credit) credit_ = std::min(credit_ + number, window);
    if (frame == Frame::finish) remote_.finish();
    if (frame == Frame::close) on_closed(static_cast<Pump::Outcome>(number));
    remote_.flush();
  }

 private:
  Stream& end_on(Side side) { return side == owner_.side_ ? static_cast<Stream&>(socket_) : remote_; }

  void on_closed(Pump::Outcome outcome) {
    is_closed_ = true;
    has_stalled_ = outcome == Pump::Outcome::stalled;
    outcome == Pump::Outcome::closed ? remote_.finish() : remote_.fail();
    if (!has_finished_) remote_.detach();
    if (owner_.has_exited_) on_workload_exit();
  }

  std::size_t on_data(Bytes data) override {
    const std::size_t size = std::min(data.size(), credit_);
    credit_ -= size;
    if (size > 0) send_frame(owner_.channel_, Frame::data, id_, 0, data.first(size));
    return size;
  }
  bool is_full() const override { return credit_ == 0; }

  void on_finished() override {
    has_finished_ = true;
    send_frame(owner_.channel_, Frame::finish, id_);
  }

  void on_sent() override {
    if (const std::size_t passed = unacknowledged_ - remote_.output.size(); passed >= window / 4) {
      unacknowledged_ -= passed;
      send_frame(owner_.channel_, Frame::credit, id_, passed);
    }
  }

  void on_ended(Pump::Outcome outcome) override {
    if (!is_closed_) send_frame(owner_.channel_, Frame::close, id_, static_cast<std::size_t>(outcome));
    owner_.on_ended(id_, has_stalled_ || outcome == Pump::Outcome::stalled);
  }

  Multiplexer& owner_;
  std::uint32_t id_;
  SocketStream socket_;
  MemoryStream remote_;
  std::size_t credit_ = window;
  std::size_t unacknowledged_ = 0;
  bool has_finished_ = false;  // Our direction.
  bool is_closed_ = false;     // By the other side.
  bool has_stalled_ = false;
  Pump pump_;
};

Multiplexer::Multiplexer(Reactor& reactor, Fd stream, Side side, Connect connect)
    : reactor_(reactor),
      channel_(reactor, std::move(stream)),
      side_(side),
      connect_(std::move(connect)),
      budget_(Limits().buffer_bytes),
      last_id_(side == Side::host ? 1 : 0) {
  channel_.listen([this](const Message& message) { on_message(message); },
                  [this] {
                    for (const auto& entry : connections_) entry.second->pump().close(true);
                  });
}

Multiplexer::~Multiplexer() = default;

void Multiplexer::add(Fd listener, std::uint32_t target) {
  listeners_.emplace_back(reactor_, std::move(listener),
                          [this, target](Fd client) { carry(std::move(client), target); });
}

void Multiplexer::carry(Fd client, std::uint32_t target) {
  if (connections_.size() >= most_connections) return;
  send_frame(channel_, Frame::open, last_id_ += 2, target);
  open(last_id_, std::move(client));
}

void Multiplexer::on_message(const Message& message) {
  // A guest that asks and never reads would have us queue answers without end.
  if (channel_.unsent() > 2 * window * most_connections) return channel_.pause();
  if (message.as<Frame>() == Frame::no_more) {
    guest_is_done_ = true;
    return check_finished();
  }
  Reader body(as_bytes(message.body));
  const std::uint32_t id = body.u32();
  const std::uint32_t number = body.u32();
  if (const auto known = connections_.find(id); known != connections_.end())
    return known->second->take(message.as<Frame>(), number, body.rest());
  if (message.as<Frame>() != Frame::open) return;
  const bool is_refused = (has_exited_ && side_ == Side::guest) || connections_.size() >= most_connections;
  if (is_refused || !open(id, connect_(number)))
    send_frame(channel_, Frame::close, id, static_cast<std::size_t>(Pump::Outcome::reset));
}

bool Multiplexer::open(std::uint32_t id, Fd socket) {
  if (!socket || connections_.contains(id)) return false;
  (connections_[id] = std::make_unique<Connection>(*this, id, std::move(socket)))->pump().advance();
  return true;
}

void Multiplexer::finish(std::function<void(std::size_t)> done) {
  for (Listener& listener : listeners_) {
    if (side_ == Side::guest) listener.accept_waiting();
  }
  listeners_.clear();
  has_exited_ = true;
  for (const auto& entry : connections_) entry.second->on_workload_exit();
  if (side_ == Side::guest) send_frame(channel_, Frame::no_more, 0);
  on_finished_ = std::move(done);
  check_finished();
}

void Multiplexer::on_ended(std::uint32_t id, bool undelivered) {
  undelivered_ += undelivered ? 1 : 0;
  reactor_.post(lifetime_.guard([this, id] {
    connections_.erase(id);
    check_finished();
  }));
}

void Multiplexer::check_finished() {
  if (connections_.empty() && guest_is_done_ && on_finished_)
    std::exchange(on_finished_, nullptr)(undelivered_);
}

}  // namespace pvisor::sandbox
