#include "datagrams.hpp"

#include <sys/syscall.h>

namespace pvisor::sandbox::datagrams {
namespace {

/// Without a connect we never saw the destination. A resolver accepts a reply from any server that it knows.
SocketAddress sender_for(const BrokeredSocket& socket, const Strings& nameservers) {
  if (socket.peer) return SocketAddress(*socket.peer, socket.family);
  for (const std::string& text : nameservers) {
    const auto server = IpAddress::parse(text);
    if (server && (server->is_v4() || socket.family == AF_INET6))
      return SocketAddress({*server, guest_network::dns_port}, socket.family);
  }
  return SocketAddress({loopback_v4, guest_network::dns_port}, socket.family);
}

/// Copies a datagram to the caller's buffers, and returns how much fitted.
Result scatter(const SystemCall& call, Bytes datagram, std::span<const iovec> buffers) {
  Bytes rest = datagram;
  for (const iovec& buffer : buffers) {
    const std::size_t size = std::min(buffer.iov_len, rest.size());
    if (size > 0 && !call.write(std::bit_cast<std::uint64_t>(buffer.iov_base), rest.data(), size))
      return -EFAULT;
    rest = rest.subspan(size);
  }
  return static_cast<Result>(datagram.size() - rest.size());
}

Result deliver_as_message(const SystemCall& call, Bytes datagram, const SocketAddress& sender) {
  const std::uint64_t header = call.argument(1);
  msghdr message{};
  if (!call.read(header, &message, sizeof message)) return -EFAULT;
  std::vector<iovec> buffers(std::min<std::size_t>(message.msg_iovlen, IOV_MAX));
  if (!call.read(std::bit_cast<std::uint64_t>(message.msg_iov), buffers.data(),
                 buffers.size() * sizeof(iovec)))
    return -EFAULT;
  const Result size = scatter(call, datagram, buffers);
  message.msg_controllen = 0;
  message.msg_flags = size < std::ssize(datagram) ? MSG_TRUNC : 0;
  if (!call.write(header, &message, sizeof message)) return -EFAULT;
  if (message.msg_name != nullptr)
    call.write_address(sender, std::bit_cast<std::uint64_t>(message.msg_name),
                       header + offsetof(msghdr, msg_namelen));
  return size;
}

}  // namespace

Result connect(BrokeredSocket& socket, const SocketAddress& address) {
  const auto endpoint = endpoint_of(address.get());
  if (endpoint && endpoint->port != guest_network::dns_port) return -ENETUNREACH;
  socket.peer = endpoint;
  return 0;
}

SocketAddress own_address(const BrokeredSocket& socket) {
  return SocketAddress({guest_network::guest, 49152}, socket.family);
}

void receive(const SystemCall& call, const BrokeredSocket& socket, const Strings& nameservers,
             BlockedCalls& blocked_calls) {
  const bool as_message = call.number() == SYS_recvmsg;
  const int flags = call.integer(as_message ? 2 : 3);
  if ((flags & MSG_ERRQUEUE) != 0) return call.finish(-EAGAIN);
  const auto attempt = [=, descriptor = socket.copy->get(),
                        sender = sender_for(socket, nameservers)]() -> Result {
    std::array<std::uint8_t, 65536> buffer;
    const Result size =
        result_of(recv(descriptor, buffer.data(), buffer.size(), MSG_DONTWAIT | (flags & MSG_PEEK)));
    if (size < 0) return size;
    const Bytes datagram = Bytes(buffer).first(static_cast<std::size_t>(size));
    if (as_message) return deliver_as_message(call, datagram, sender);
    call.write_address(sender, call.argument(4), call.argument(5));
    return scatter(call, datagram,
                   std::array{iovec{std::bit_cast<void*>(call.argument(1)), call.argument(2)}});
  };
  if ((flags & MSG_DONTWAIT) != 0) return call.finish(attempt());
  blocked_calls.perform(call, socket.copy, BlockedCalls::Until::readable, attempt);
}

}  // namespace pvisor::sandbox::datagrams
