#include "pvisor/sandbox/network/foreign_network.hpp"

#include <unistd.h>

#include "pvisor/os/descriptor_passing.hpp"
#include "pvisor/os/namespaces.hpp"
#include "pvisor/os/process.hpp"
#include "pvisor/os/sockets.hpp"

namespace pvisor::sandbox {

ForeignNetwork::ForeignNetwork(pid_t process) {
  Fd parent;
  std::tie(child_, parent) = make_socket_pair();
  spawn([&] {
    close_descriptors_except({parent.get()});
    enter_network_of(process);
    for (Endpoint remote; read(parent.get(), &remote, sizeof remote) == sizeof remote;) {
      const Fd socket = pvisor::start_connecting(remote);
      send_with_descriptors(parent.get(), as_bytes("+"), {&socket, socket ? 1U : 0U});
    }
    return 0;
  });
}

Fd ForeignNetwork::start_connecting(const Endpoint& remote) const {
  std::array<std::uint8_t, 1> answer{};
  std::deque<Fd> socket;
  if (send_with_descriptors(child_.get(), bytes_of(remote), {}) > 0)
    receive_with_descriptors(child_.get(), answer, socket);
  return socket.empty() ? Fd() : std::move(socket.front());
}

}  // namespace pvisor::sandbox
