#include "udp_calls.hpp"

#include <netinet/in.h>
#include <sys/syscall.h>

#include <climits>

namespace pvisor::sandbox {
namespace {

using Option = std::pair<int, int>;

/// Those that change nothing about where a datagram goes, and need no capability.
constexpr auto harmless_options = std::to_array<Option>({{SOL_IP, IP_TOS},
                                                         {SOL_IP, IP_TTL},
                                                         {SOL_IP, IP_PKTINFO},
                                                         {SOL_IP, IP_RECVTOS},
                                                         {SOL_IP, IP_RECVTTL},
                                                         {SOL_IPV6, IPV6_V6ONLY},
                                                         {SOL_IPV6, IPV6_TCLASS},
                                                         {SOL_IPV6, IPV6_UNICAST_HOPS},
                                                         {SOL_IPV6, IPV6_RECVPKTINFO},
                                                         {SOL_IPV6, IPV6_RECVTCLASS},
                                                         {SOL_IPV6, IPV6_RECVHOPLIMIT}});
constexpr auto harmless_messages = std::to_array<Option>(
    {{SOL_IP, IP_TOS}, {SOL_IP, IP_TTL}, {SOL_IPV6, IPV6_TCLASS}, {SOL_IPV6, IPV6_HOPLIMIT}});

std::uint64_t address_of(const void* pointer) { return std::bit_cast<std::uint64_t>(pointer); }

/// A msghdr in the caller's memory, or what sendto and recvfrom have in place of one.
struct CallersMessage {
  msghdr header{};
  std::vector<iovec> buffers;

  Result read(const SystemCall& call, std::uint64_t at) {
    if (call.number() == SYS_sendto || call.number() == SYS_recvfrom) {
      header = {std::bit_cast<void*>(call.argument(4)), static_cast<socklen_t>(call.integer(5))};
      buffers = {{std::bit_cast<void*>(call.argument(1)), call.argument(2)}};
      return 0;
    }
    if (!call.read(at, &header, sizeof header)) return -EFAULT;
    if (header.msg_iovlen > IOV_MAX) return -EMSGSIZE;
    buffers.resize(header.msg_iovlen);
    return call.read(address_of(header.msg_iov), buffers.data(), buffers.size() * sizeof(iovec)) ? 0
                                                                                                 : -EFAULT;
  }
};

Result read_control(const SystemCall& call, msghdr header, ByteString& kept) {
  alignas(cmsghdr) std::array<std::uint8_t, 1024> control{};
  if (header.msg_controllen > control.size()) return -ENOBUFS;
  if (!call.read(address_of(header.msg_control), control.data(), header.msg_controllen)) return -EFAULT;
  for (Bytes rest = Bytes(control).first(header.msg_controllen); rest.size() >= sizeof(cmsghdr);) {
    const auto item = from_bytes<cmsghdr>(rest);
    // Sent whole, several segments would arrive as one datagram.
    if (item.cmsg_len < sizeof item || item.cmsg_len > rest.size() || item.cmsg_level == IPPROTO_UDP)
      return -EINVAL;
    const Bytes whole = rest.first(std::min(CMSG_ALIGN(item.cmsg_len), rest.size()));
    if (contains(harmless_messages, Option(item.cmsg_level, item.cmsg_type)))
      kept.insert(kept.end(), whole.begin(), whole.end());
    rest = rest.subspan(whole.size());
  }
  return 0;
}

/// As the kernel does, cuts the item that doesn't fit short. Returns the size that is used.
std::size_t fit_control(ByteString& control, std::size_t room) {
  for (std::size_t at = 0; at < control.size();) {
    if (at + sizeof(cmsghdr) > room) return at;
    const std::size_t length = std::min(from_bytes<cmsghdr>(Bytes(control).subspan(at)).cmsg_len, room - at);
    std::ranges::copy(bytes_of(length), &control[at]);
    at += CMSG_ALIGN(length);
    if (at >= room) return room;
  }
  return control.size();
}

/// An IPv6 socket takes either family.
Result check_destination(const UdpSocket& socket, const SocketAddress& address) {
  if (address.family() != AF_INET && address.family() != socket.family()) return -EAFNOSUPPORT;
  return address.size <
                 (address.family() == AF_INET ? sizeof(sockaddr_in) : offsetof(sockaddr_in6, sin6_scope_id))
             ? -EINVAL
             : 0;
}

Result send_one(const SystemCall& call, UdpSocket& socket, std::uint64_t at) {
  CallersMessage message;
  Datagram datagram;
  if (const Result error = message.read(call, at)) return error;
  if (message.header.msg_name != nullptr && message.header.msg_namelen != 0) {
    SocketAddress address;
    address.size = std::min(address.size, message.header.msg_namelen);
    if (!call.read(address_of(message.header.msg_name), address.get(), address.size)) return -EFAULT;
    if (const Result error = check_destination(socket, address)) return error;
    datagram.remote = endpoint_of(address.get()).value();
  } else if (socket.peer()) {
    datagram.remote = *socket.peer();
  } else {
    return -EDESTADDRREQ;
  }
  for (const iovec& buffer : message.buffers) {
    const std::size_t start = datagram.payload.size();
    if (buffer.iov_len > 0xffff - start) return -EMSGSIZE;
    datagram.payload.resize(start + buffer.iov_len);
    if (!call.read(address_of(buffer.iov_base), datagram.payload.data() + start, buffer.iov_len))
      return -EFAULT;
  }
  if (const Result error = read_control(call, message.header, datagram.control)) return error;
  return call.is_current() ? socket.send(datagram) : -EINTR;
}

Result receive_one(const SystemCall& call, UdpSocket& socket, std::uint64_t at, int flags) {
  CallersMessage message;
  Datagram datagram;
  if (const Result error = message.read(call, at)) return error;
  const Result size = socket.receive(datagram, (flags & MSG_PEEK) != 0);
  if (size < 0) return size;
  Bytes rest = datagram.payload;
  for (const iovec& buffer : message.buffers) {
    const std::size_t part = std::min(buffer.iov_len, rest.size());
    if (part > 0 && !call.write(address_of(buffer.iov_base), rest.data(), part)) return -EFAULT;
    rest = rest.subspan(part);
  }
  msghdr& header = message.header;
  std::uint64_t name_size_at = call.argument(5);
  if (call.number() != SYS_recvfrom) {
    header.msg_flags =
        (rest.empty() ? 0 : MSG_TRUNC) | (datagram.control.size() > header.msg_controllen ? MSG_CTRUNC : 0);
    header.msg_controllen = fit_control(datagram.control, header.msg_controllen);
    if (!call.write(address_of(header.msg_control), datagram.control.data(), header.msg_controllen) ||
        !call.write(at, &header, sizeof header))
      return -EFAULT;
    name_size_at = at + offsetof(msghdr, msg_namelen);
  }
  if (header.msg_name != nullptr)
    call.write_address(SocketAddress(datagram.remote, socket.family()), address_of(header.msg_name),
                       name_size_at);
  return (flags & MSG_TRUNC) != 0 ? size : size - std::ssize(rest);
}

/// Does `one` for the call's message, or for each of those of sendmmsg and recvmmsg until one fails.
template <typename One>
Result for_each_message(const SystemCall& call, One one) {
  if (call.number() != SYS_sendmmsg && call.number() != SYS_recvmmsg) return one(call.argument(1));
  Result done = 0;
  for (std::uint64_t at = call.argument(1); done < std::min(call.integer(2), IOV_MAX);
       at += sizeof(mmsghdr), ++done) {
    const Result size = one(at);
    if (size < 0) return done > 0 ? done : size;
    const auto length = static_cast<unsigned>(size);
    call.write(at + offsetof(mmsghdr, msg_len), &length, sizeof length);
  }
  return done;
}

Result change_option(const SystemCall& call, UdpSocket& socket) {
  const Option option(call.integer(1), call.integer(2));
  if (option.first == IPPROTO_UDP) return -ENOPROTOOPT;
  if (!contains(harmless_options, option) && option.first != SOL_SOCKET) return 0;
  int value = 0;
  const auto size = std::min<socklen_t>(static_cast<socklen_t>(call.integer(4)), sizeof value);
  if (!call.read(call.argument(3), &value, size)) return -EFAULT;
  if (option.first == SOL_SOCKET) {
    socket.sharing_options[option.second] = value != 0 ? 1 : 0;
    return 0;
  }
  return result_of(setsockopt(socket.real(), option.first, option.second, &value, size));
}

Result read_option(const SystemCall& call, UdpSocket& socket) {
  const Option option(call.integer(1), call.integer(2));
  int value = 0;
  socklen_t size = 0;
  if (option.first == IPPROTO_UDP) return -ENOPROTOOPT;
  if (!call.read(call.argument(4), &size, sizeof size)) return -EFAULT;
  size = std::min<socklen_t>(size, sizeof value);
  if (option == Option(SOL_SOCKET, SO_ERROR)) {
    value = socket.take_error();
  } else if (option.first == SOL_SOCKET && socket.sharing_options.contains(option.second)) {
    value = socket.sharing_options[option.second];
  } else if (getsockopt(socket.real(), option.first, option.second, &value, &size) < 0) {
    return -errno;
  }
  return call.write(call.argument(3), &value, size) && call.write(call.argument(4), &size, sizeof size)
             ? 0
             : -EFAULT;
}

Result answer_at_once(const SystemCall& call, UdpSocket& socket) {
  if (call.is_send())
    return for_each_message(call, [&](std::uint64_t at) { return send_one(call, socket, at); });
  SocketAddress address;
  switch (call.number()) {
    case SYS_connect:
      if (const Result error = call.read_address(address)) return error;
      if (const Result error = address.family() == AF_UNSPEC ? 0 : check_destination(socket, address))
        return error;
      return socket.connect(endpoint_of(address.get()));
    case SYS_getsockname:
      return call.write_address(socket.own_address(), call.argument(1), call.argument(2));
    case SYS_getpeername:
      if (!socket.peer()) return -ENOTCONN;
      return call.write_address(SocketAddress(*socket.peer(), socket.family()), call.argument(1),
                                call.argument(2));
    case SYS_setsockopt:
      return change_option(call, socket);
    case SYS_getsockopt:
      return read_option(call, socket);
    default:
      return -EOPNOTSUPP;
  }
}

}  // namespace

void answer_udp_call(const SystemCall& call, const BrokeredSocket& socket, BlockedCalls& blocked_calls) {
  if (!contains(std::array{SYS_recvfrom, SYS_recvmsg, SYS_recvmmsg}, call.number()))
    return call.finish(answer_at_once(call, *socket.udp));
  const int flags = call.integer(call.number() == SYS_recvmsg ? 2 : 3);
  if ((flags & MSG_ERRQUEUE) != 0) return call.finish(-EAGAIN);
  const auto attempt = [call, udp = socket.udp, flags] {
    return for_each_message(call, [&](std::uint64_t at) { return receive_one(call, *udp, at, flags); });
  };
  if ((flags & MSG_DONTWAIT) != 0) return call.finish(attempt());
  blocked_calls.perform(call, socket.copy, BlockedCalls::Until::readable, attempt);
}

}  // namespace pvisor::sandbox
