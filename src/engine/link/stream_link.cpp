#include <sys/socket.h>

#include <cerrno>

#include "pvisor/engine/link/link.hpp"
#include "pvisor/engine/packet/dhcp.hpp"
#include "pvisor/engine/packet/ethernet.hpp"
#include "pvisor/os/sockets.hpp"
#include "turn_buffer.hpp"

namespace pvisor::engine {
namespace {

constexpr std::size_t length_size = 4;

class StreamLink final : public Link {
 public:
  StreamLink(Reactor& reactor, Fd socket, std::uint16_t mtu)
      : reactor_(reactor), socket_(reactor, std::move(socket)), mtu_(mtu), release_(reactor) {
    set_nonblocking(socket_.fd());
    set_option(socket_.fd(), SOL_SOCKET, SO_SNDBUF, full_at / 2);
  }

  void start(Receiver& receiver) override {
    receiver_ = &receiver;
    socket_.whenever_readable([this] { read_turn(); });
  }

  bool read_turn() override {
    if (!socket_) return false;
    const MutableBytes buffer = turn_buffer();
    const std::size_t carried = partial_.size();
    std::copy(partial_.begin(), partial_.end(), buffer.begin());
    const ssize_t size = recv(socket_.fd(), buffer.data() + carried, buffer.size() - largest_frame, 0);
    if (size < 0 && errno == EAGAIN) return false;

    bool in_step = size > 0;
    Bytes rest = buffer.first(in_step ? carried + static_cast<std::size_t>(size) : 0);
    while (in_step) {
      Reader reader(rest);
      const std::size_t length = reader.u32();
      in_step = length <= largest_frame - length_size;  // Past a wrong length no frame can be found again.
      const Bytes frame = reader.take(length);
      if (!in_step || !reader.ok()) break;
      if (!take(frame)) receiver_->on_unsupported();
      rest = reader.rest();
    }
    receiver_->on_turn_ended();
    if (in_step) {
      partial_.assign(rest.begin(), rest.end());
      return true;
    }
    if (size > 0) receiver_->on_unsupported();
    socket_ = {};
    unsent_.clear();
    receiver_->on_hang_up();
    return false;
  }

  bool send(Headers headers, Bytes payload) override {
    headers.complete_checksum({&payload, 1});
    return enqueue(guest_mac_, EtherType::ipv4, headers.bytes(), payload);
  }

  bool congested() const override { return unsent_.size() >= congested_at; }

 private:
  static constexpr std::size_t congested_at = std::size_t{512} * 1024;
  static constexpr std::size_t full_at = std::size_t{4} << 20;

  bool take(Bytes bytes) {
    const auto frame = parse_ethernet(bytes);
    if (!frame) return false;
    if (frame->type == EtherType::arp) {
      if (const auto reply = arp_reply_for(frame->payload)) enqueue(frame->source, frame->type, *reply, {});
      return true;
    }
    const auto packet = frame->type == EtherType::ipv4 ? parse_ipv4(frame->payload) : std::nullopt;
    if (!packet || !checksums_hold(*packet)) return false;
    guest_mac_ = frame->source;
    if (!answer_dhcp(*packet)) receiver_->on_packet(*packet);
    return true;
  }

  bool answer_dhcp(const Ipv4Packet& packet) {
    const auto datagram =
        packet.protocol == Protocol::udp && !packet.fragment ? parse_udp(packet) : std::nullopt;
    if (!datagram || datagram->route.destination.port != dhcp_server_port) return false;
    if (const auto reply = dhcp_reply_for(datagram->payload, mtu_)) {
      const Route to_all{{guest_network::router, dhcp_server_port},
                         {IpAddress(0xffffffff), dhcp_client_port}};
      send(Headers::udp(to_all, reply->size()), *reply);
    }
    return true;
  }

  bool enqueue(const MacAddress& to, EtherType type, Bytes head, Bytes payload) {
    if (!socket_ || unsent_.size() >= full_at) return false;
    std::array<std::uint8_t, length_size> length{};
    store_u32(length, 0, ethernet_header_size + head.size() + payload.size());
    unsent_.append(length);
    unsent_.append(ethernet_header(to, type));
    unsent_.append(head);
    unsent_.append(payload);
    // All the frames of one turn of the reactor leave in one write.
    if (!std::exchange(flush_due_, true)) reactor_.post(lifetime_.guard([this] { flush(); }));
    return true;
  }

  void flush() {
    if (!socket_) return;
    const bool was_congested = congested();
    const Bytes data = unsent_.front();
    const ssize_t size = ::send(socket_.fd(), data.data(), data.size(), MSG_NOSIGNAL);
    // On an error the guest has gone, which the reading side reports after its last frames.
    unsent_.consume(size >= 0 ? static_cast<std::size_t>(size) : (errno == EAGAIN ? 0 : data.size()));
    flush_due_ = !unsent_.empty();
    if (flush_due_) socket_.when_writable([this] { flush(); });
    if (unsent_.capacity() > largest_frame && !release_.running()) release_when_idle();
    if (was_congested && !congested()) receiver_->on_relief();
  }

  void release_when_idle() {
    release_.start(std::chrono::seconds(1), [this] {
      if (unsent_.empty()) unsent_.clear();
    });
  }

  Reactor& reactor_;
  Watch socket_;
  std::uint16_t mtu_;
  Receiver* receiver_ = nullptr;
  MacAddress guest_mac_ = broadcast_mac;
  ByteString partial_;  // The start of a frame whose end has not arrived.
  ByteQueue unsent_;
  bool flush_due_ = false;
  Timer release_;
  Lifetime lifetime_;
};

}  // namespace

std::unique_ptr<Link> make_stream_link(Reactor& reactor, Fd socket, std::uint16_t mtu) {
  return std::make_unique<StreamLink>(reactor, std::move(socket), mtu);
}

}  // namespace pvisor::engine
