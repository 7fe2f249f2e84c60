#include "pvisor/sandbox/network/datagram_forwarder.hpp"

#include "pvisor/os/sockets.hpp"

namespace pvisor::sandbox {

void DatagramForwarder::add(std::uint16_t port) {
  for (const IpAddress address : {loopback_v4, loopback_v6()}) {
    Fd socket = port != 0 ? listen_on({address, port}, SOCK_DGRAM) : Fd();
    if (!socket) continue;
    Port& added = ports_.emplace_back(Port{Watch(reactor_, std::move(socket)), port});
    added.socket.whenever_readable([this, &added] { pass_out(added); });
  }
}

void DatagramForwarder::pass_waiting() {
  for (Port& port : ports_) {
    for (int count = 0; count < 4096 && pass_out(port);) ++count;
  }
}

bool DatagramForwarder::pass_out(Port& port) {
  constexpr std::size_t most_clients = 256;
  std::array<char, 65536> buffer;
  SocketAddress client;
  const ssize_t size =
      recvfrom(port.socket.fd(), buffer.data(), buffer.size(), 0, client.get(), &client.size);
  if (size < 0) return false;
  const Endpoint key = endpoint_of(client.get()).value();
  if (!port.clients.contains(key)) {
    if (port.clients.size() >= most_clients)
      port.clients.erase(std::ranges::min_element(port.clients, {},
                                                  [](const auto& entry) { return entry.second.last_used; }));
    Fd socket = start_connecting({guest_network::router, port.number}, SOCK_DGRAM);
    if (!socket) return true;
    Watch& added = port.clients[key].socket = Watch(reactor_, std::move(socket));
    added.whenever_readable([from = added.fd(), to = port.socket.fd(), client] {
      std::array<char, 65536> reply;
      if (const ssize_t length = recv(from, reply.data(), reply.size(), 0); length >= 0)
        sendto(to, reply.data(), static_cast<std::size_t>(length), 0, client.get(), client.size);
    });
  }
  port.clients[key].last_used = Clock::now();
  send(port.clients[key].socket.fd(), buffer.data(), static_cast<std::size_t>(size), 0);
  return true;
}

}  // namespace pvisor::sandbox
