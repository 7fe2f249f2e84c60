#include "udp_socket.hpp"

#include <netinet/in.h>
#include <poll.h>
#include <sys/epoll.h>

#include "pending_connects.hpp"
#include "pvisor/base/error.hpp"
#include "pvisor/control/broker_protocol.hpp"
#include "pvisor/os/sockets.hpp"
#include "pvisor/sandbox/supervisor/supervisor_base.hpp"

namespace pvisor::sandbox {
namespace {

constexpr std::size_t largest_datagram = 65507;
constexpr std::size_t most_waiting = std::size_t{256} << 10;

bool is_wildcard(IpAddress address) { return address == IpAddress() || address == IpAddress(0); }

/// With what it costs besides its bytes.
std::size_t weight_of(const Datagram& datagram) { return datagram.payload.size() + 256; }

bool has_hung_up(int socket) {
  pollfd state{.fd = socket, .events = POLLRDHUP};
  return poll(&state, 1, 0) == 1;
}

}  // namespace

UdpNetwork::UdpNetwork(Reactor& reactor, Channel& engine, const SupervisorConfig& config)
    : reactor_(reactor),
      engine_(engine),
      config_(config),
      taken_(reactor, Fd(check(epoll_create1(EPOLL_CLOEXEC), "make an epoll set"))) {
  taken_.whenever_readable([this] { on_taken(); });
}

UdpSocket* UdpNetwork::find(std::uint32_t id) const {
  const auto found = sockets_.find(id);
  return found != sockets_.end() ? found->second : nullptr;
}

UdpSocket* UdpNetwork::bound_to(const Endpoint& local) const {
  for (auto [entry, end] = by_port_.equal_range(local.port); entry != end; ++entry) {
    UdpSocket& socket = *entry->second;
    const IpAddress bound = socket.local_.value().address;
    const bool takes_v4 = bound == IpAddress(0) ||
                          (bound == IpAddress() && get_option(socket.real(), IPPROTO_IPV6, IPV6_V6ONLY) == 0);
    if (bound == local.address || (local.address.is_v4() ? takes_v4 : bound == IpAddress())) return &socket;
  }
  return nullptr;
}

void UdpNetwork::on_taken() {
  for (epoll_event event{}; epoll_wait(taken_.fd(), &event, 1, 0) == 1;) {
    if (UdpSocket* socket = find(event.data.u32)) socket->show_next();
  }
}

UdpSocket::UdpSocket(UdpNetwork& network, int family, SharedFd theirs, Fd ours)
    : network_(network),
      id_(++network.last_id_),
      family_(family),
      theirs_(std::move(theirs)),
      ours_(network.reactor_, std::move(ours)) {
  ours_.whenever_readable([this] { take_plain_sends(); });
  network_.sockets_[id_] = this;
}

UdpSocket::~UdpSocket() {
  take_plain_sends();
  network_.sockets_.erase(id_);
  for (auto [entry, end] = network_.by_port_.equal_range(local_ ? local_->port : 0); entry != end;)
    entry = entry->second == this ? network_.by_port_.erase(entry) : std::next(entry);
}

int UdpSocket::real() {
  if (real_) return real_.fd();
  Fd made = make_loopback_socket(family_, SOCK_DGRAM | SOCK_NONBLOCK);
  if (!made) return -1;
  real_ = Watch(network_.reactor_, std::move(made));
  real_.whenever_readable([this] { take_arrivals(); });
  return real_.fd();
}

Result UdpSocket::bind(const SocketAddress& address) {
  if (address.family() != family_) return -EAFNOSUPPORT;
  if (real() < 0 || ::bind(real(), address.get(), address.size) < 0) return -errno;
  local_ = local_endpoint(real());
  network_.by_port_.emplace(local_.value().port, this);
  return 0;
}

Result UdpSocket::bind_anywhere() {
  return local_ ? 0 : bind(SocketAddress({family_ == AF_INET ? IpAddress(0) : IpAddress()}, family_));
}

Result UdpSocket::connect(const std::optional<Endpoint>& peer) {
  take_plain_sends();
  if (is_cut_off_) return -ECONNREFUSED;
  const auto local = peer ? as_loopback(*peer) : std::nullopt;
  if (peer && !local && !peer->address.is_v4() && peer->port != guest_network::dns_port) return -ENETUNREACH;
  peer_ = local ? local : peer;
  error_ = 0;
  return 0;
}

SocketAddress UdpSocket::own_address() {
  if (peer_) bind_anywhere();
  Endpoint own = local_.value_or(Endpoint{family_ == AF_INET ? IpAddress(0) : IpAddress()});
  if (peer_ && is_wildcard(own.address)) own.address = peer_->address.is_v4() ? loopback_v4 : loopback_v6();
  return SocketAddress(own, family_);
}

Result UdpSocket::send(const Datagram& datagram) {
  take_plain_sends();
  if (const int error = take_error()) return -error;
  return forward(datagram);
}

Result UdpSocket::forward(const Datagram& datagram) {
  if (datagram.payload.size() > largest_datagram) return -EMSGSIZE;
  if (datagram.remote.port == 0) return -EINVAL;
  const auto local = as_loopback(datagram.remote);
  if (UdpSocket* receiver = local ? network_.bound_to(*local) : nullptr)
    return send_inside(datagram, *receiver, *local);
  const bool is_dns = datagram.remote.port == guest_network::dns_port;
  if (!local && !is_dns && !datagram.remote.address.is_v4()) return -ENETUNREACH;
  if (local && !is_dns && !network_.config_.host_ports->reach_udp(local->port)) {
    refuse(*local, false);
  } else if (network_.engine_.unsent() < 4 * most_waiting) {
    network_.engine_.send(
        control::BrokerKind::datagram,
        control::BrokerBody{id_, local.value_or(datagram.remote), 0, datagram.payload}.encode());
  }
  return std::ssize(datagram.payload);
}

Result UdpSocket::send_inside(const Datagram& datagram, UdpSocket& receiver, const Endpoint& local) {
  if (const Result error = bind_anywhere()) return error;
  SocketAddress address(local, family_);
  iovec data{const_cast<std::uint8_t*>(datagram.payload.data()), datagram.payload.size()};
  const msghdr message{
      address.get(),          address.size, &data, 1, const_cast<std::uint8_t*>(datagram.control.data()),
      datagram.control.size()};
  const Result sent = result_of(sendmsg(real(), &message, 0));
  receiver.take_arrivals();  // As on loopback, it is there by the time that the send returns.
  return sent;
}

/// Those with no address never pass through the filter.
void UdpSocket::take_plain_sends() {
  std::array<std::uint8_t, largest_datagram + 1> buffer;
  // The pair holds fewer than this.
  for (int count = 0; ours_ && count < 1024; ++count) {
    const ssize_t size = recv(ours_.fd(), buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (size < 0) return;
    if (size == 0 && has_hung_up(ours_.fd())) return ours_.when_readable([] {});
    if (peer_) forward({*peer_, {buffer.begin(), buffer.begin() + size}});
  }
}

void UdpSocket::take_arrivals() {
  std::array<std::uint8_t, 65536> buffer;
  alignas(cmsghdr) std::array<std::uint8_t, 512> control;
  for (int count = 0; real_ && count < 64; ++count) {
    SocketAddress sender;
    iovec data{buffer.data(), buffer.size()};
    msghdr message{sender.get(), sender.size, &data, 1, control.data(), control.size()};
    const ssize_t size = recvmsg(real_.fd(), &message, 0);
    if (size < 0) return;
    deliver({endpoint_of(sender.get()).value(),
             {buffer.begin(), buffer.begin() + size},
             {control.begin(), control.begin() + message.msg_controllen}});
  }
}

void UdpSocket::deliver(Datagram datagram) {
  if ((peer_ && datagram.remote != *peer_) || waiting_bytes_ > most_waiting) return;
  waiting_bytes_ += weight_of(datagram);
  waiting_.push_back(std::move(datagram));
  show_next();
}

/// A plain read passes us by. So unless all have one sender, the pair holds one at a time, or we could not
/// tell whose the next one is.
void UdpSocket::show_next() {
  while (ours_ && !waiting_.empty()) {
    const ByteString& payload = waiting_.front().payload;
    if ((!peer_ && bytes_in(ours_.fd(), SocketQueue::unacknowledged) > 1) ||
        ::send(ours_.fd(), payload.data(), payload.size(), MSG_DONTWAIT | MSG_NOSIGNAL) < 0) {
      // A packet weighs hundreds of bytes, and 1 is what the kernel counts while it frees one.
      epoll_event event{.events = EPOLLOUT | EPOLLET, .data = {.u32 = id_}};
      epoll_ctl(network_.taken_.fd(), EPOLL_CTL_ADD, ours_.fd(), &event);
      return;
    }
    waiting_bytes_ -= weight_of(waiting_.front());
    shown_ = {waiting_.front().remote, {}, std::move(waiting_.front().control)};
    waiting_.pop_front();
  }
}

Result UdpSocket::receive(Datagram& datagram, bool peeks) {
  take_plain_sends();
  if (const int error = take_error()) return -error;
  show_next();
  std::array<std::uint8_t, 65536> buffer;
  const Result size =
      result_of(recv(theirs_->get(), buffer.data(), buffer.size(), MSG_DONTWAIT | (peeks ? MSG_PEEK : 0)));
  if (size < 0) return size;
  datagram = {shown_.remote, {buffer.begin(), buffer.begin() + size}, shown_.control};
  show_next();
  return size;
}

/// The only error that a plain read can be woken with is ECONNRESET, from closing our end with something
/// unread.
void UdpSocket::refuse(const Endpoint& remote, bool for_good) {
  if (peer_ != remote) return;
  error_ = ECONNREFUSED;
  if (!for_good) return;
  ::send(theirs_->get(), "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
  ours_ = {};
  is_cut_off_ = true;
}

}  // namespace pvisor::sandbox
