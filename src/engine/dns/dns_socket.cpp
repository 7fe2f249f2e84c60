#include "pvisor/engine/dns/dns_socket.hpp"

#include <netinet/in.h>

#include "pvisor/os/sockets.hpp"

namespace pvisor::engine {
namespace {

/// Who asked, and which of our addresses they asked. Sent back as it came, it makes the reply come from
/// there.
struct Envelope {
  SocketAddress sender;
  alignas(cmsghdr) std::array<char, 128> control{};
  std::size_t control_size = control.size();

  msghdr around(iovec& data) {
    return {.msg_name = sender.get(),
            .msg_namelen = sender.size,
            .msg_iov = &data,
            .msg_iovlen = 1,
            .msg_control = control.data(),
            .msg_controllen = control_size};
  }
};

}  // namespace

DnsSocket::DnsSocket(Reactor& reactor, Nameserver& nameserver, Fd socket)
    : nameserver_(nameserver), socket_(reactor, std::move(socket)) {
  if (!set_option(socket_.fd(), IPPROTO_IPV6, IPV6_RECVPKTINFO, 1))
    set_option(socket_.fd(), IPPROTO_IP, IP_PKTINFO, 1);
  socket_.whenever_readable([this] { receive(); });
}

void DnsSocket::receive() {
  std::array<std::uint8_t, 2048> query{};
  iovec data{query.data(), query.size()};
  Envelope envelope;
  msghdr message = envelope.around(data);
  const ssize_t size = recvmsg(socket_.fd(), &message, MSG_DONTWAIT);
  if (size < 0) return;
  envelope.sender.size = message.msg_namelen;
  envelope.control_size = message.msg_controllen;
  nameserver_.answer(Bytes(query).first(static_cast<std::size_t>(size)), true,
                     lifetime_.guard([this, envelope](Bytes reply) mutable {
                       iovec answer{const_cast<std::uint8_t*>(reply.data()), reply.size()};
                       const msghdr back = envelope.around(answer);
                       sendmsg(socket_.fd(), &back, MSG_DONTWAIT);
                     }),
                     udp_source(endpoint_of(envelope.sender.get()).value_or(Endpoint()).port));
}

}  // namespace pvisor::engine
