#include <poll.h>
#include <unistd.h>

#include "guest_config.hpp"
#include "pvisor/base/error.hpp"
#include "pvisor/os/process.hpp"
#include "pvisor/os/process_tree.hpp"
#include "pvisor/os/sockets.hpp"
#include "pvisor/sandbox/network/datagram_forwarder.hpp"
#include "pvisor/sandbox/network/interfaces.hpp"
#include "pvisor/sandbox/network/listener_poller.hpp"
#include "pvisor/sandbox/network/multiplexer.hpp"
#include "pvisor/sandbox/network/port_forwarder.hpp"
#include "pvisor/sandbox/vm_init/command.hpp"

namespace pvisor::sandbox {
namespace {

GuestConfig receive_config(Channel& host) {
  GuestConfig config;
  host.send(GuestKind::booted);
  while (const auto message = host.await()) {
    const auto kind = message->as<GuestKind>();
    const std::string& body = message->body;
    if (kind == GuestKind::argument) config.command.push_back(body);
    if (kind == GuestKind::variable) config.environment.push_back(body);
    if (kind == GuestKind::file)
      config.files[body.substr(0, body.find('\0'))] = body.substr(body.find('\0') + 1);
    if (kind == GuestKind::share) config.shares.emplace_back(body);
    if (kind == GuestKind::host_port || kind == GuestKind::host_udp_port)
      config.host_ports.push_back({message->kind, body});
    if (kind == GuestKind::socket) config.sockets.emplace_back(body);
    if (kind == GuestKind::group) config.groups.push_back(value_in<gid_t>(body));
    if (kind == GuestKind::unreadable) config.unreadable.push_back(body);
    if (kind == GuestKind::modules) config.modules = body;
    if (kind == GuestKind::workspace) config.workspace = body;
    if (kind == GuestKind::hostname) config.hostname = body;
    if (kind != GuestKind::start) continue;
    config.start = value_in<GuestStart>(body);
    clock_settime(CLOCK_REALTIME, &config.start.time);
    return config;
  }
  fail("the host hung up");
}

/// On loopback a connect has its answer at once, unless the server's queue is full.
Fd connect_to_own_port(std::uint32_t port) {
  for (const IpAddress address : {loopback_v4, loopback_v6()}) {
    Fd socket = start_connecting({address, static_cast<std::uint16_t>(port)});
    pollfd state{.fd = socket.get(), .events = POLLOUT};
    if (socket && (poll(&state, 1, 20) == 0 || connect_error(socket.get()) == 0)) return socket;
  }
  return {};
}

Fd start_exec_server(const Command& usual) {
  auto [ours, theirs] = make_socket_pair();
  spawn([&, &socket = theirs] { return serve_exec(std::move(socket), usual); });
  set_nonblocking(ours.get());
  return std::move(ours);
}

void serve_command(Reactor& reactor, Channel& host) {
  const GuestConfig config = receive_config(host);
  const Command command{config.command, config.environment, config.workspace, config.start, config.groups};
  Multiplexer connections(
      reactor, open_serial_port(connection_port), Multiplexer::Side::guest, [&](std::uint32_t target) {
        return target == exec_target ? start_exec_server(command) : connect_to_own_port(target);
      });
  std::uint32_t number = 0;
  for (Fd& listener : enter_root(config)) connections.add(std::move(listener), number++);
  bring_up_loopback();
  if (config.start.mtu != 0) configure_guest_interface("eth0", config.start.mtu);
  const Pending limit =
      config.start.most_inodes != 0 ? limit_inodes(reactor, config.start.most_inodes) : nullptr;

  // The router's address stands for the host's loopback.
  PortForwarder forwarder(reactor, PortForwarder::WorkloadIs::client);
  std::set<std::uint16_t> forwarded;
  DatagramForwarder datagrams(reactor);
  const auto forward = [&](const Message& message) {
    const auto port = value_in<std::uint16_t>(message.body);
    if (message.as<GuestKind>() == GuestKind::host_udp_port) datagrams.add(port);
    if (message.as<GuestKind>() != GuestKind::host_port) return;
    for (const IpAddress address : {loopback_v4, loopback_v6()}) {
      Fd socket = listen_on({address, port});
      if (!socket) continue;
      forwarded.insert(port);
      forwarder.add(std::move(socket), {{guest_network::router, port}});
    }
  };
  std::ranges::for_each(config.host_ports, forward);
  ListenerPoller listeners(reactor, "/proc/self", std::chrono::milliseconds(config.start.listener_poll_ms),
                           [&](std::uint16_t port) {
                             if (!forwarded.contains(port)) host.send(GuestKind::listening, body_of(port));
                           });
  run_command(reactor, host, command, {forward, [&] {
                                         kill_descendants();
                                         sync();
                                         datagrams.pass_waiting();
                                         connections.finish(nullptr);
                                       }});
}

int serve() {
  boot();
  Reactor reactor;
  Channel host(reactor, open_serial_port(message_port));
  try {
    serve_command(reactor, host);
  } catch (const std::runtime_error& error) {
    host.send(GuestKind::failed, error.what());
    host.flush();
    host.await();
  }
  return 0;
}

}  // namespace
}  // namespace pvisor::sandbox

int main() { pvisor::exit_with(pvisor::sandbox::serve); }
