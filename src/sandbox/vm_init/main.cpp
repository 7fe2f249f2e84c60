
#include "guest_config.hpp"
#include "pvisor/base/error.hpp"
#include "pvisor/os/process.hpp"
#include "pvisor/os/sockets.hpp"
#include "pvisor/sandbox/network/interfaces.hpp"
#include "pvisor/sandbox/network/port_forwarder.hpp"

namespace pvisor::sandbox {
namespace {

GuestConfig receive_config(Channel& host) {
  GuestConfig config;
  while (const auto message = host.await()) {
    const auto kind = message->as<GuestKind>();
    const std::string& body = message->body;
    if (kind == GuestKind::argument) config.command.push_back(body);
    if (kind == GuestKind::variable) config.environment.push_back(body);
    if (kind == GuestKind::file)
      config.files[body.substr(0, body.find('\0'))] = body.substr(body.find('\0') + 1);
    if (kind == GuestKind::share) config.shares.emplace_back(body);
    if (kind == GuestKind::host_port) config.host_ports.push_back(value_in<std::uint16_t>(body));
    if (kind == GuestKind::workspace) config.workspace = body;
    if (kind == GuestKind::hostname) config.hostname = body;
    if (kind != GuestKind::start) continue;
    config.start = value_in<GuestStart>(body);
    return config;
  }
  fail("the host hung up");
}

int serve() {
  Reactor reactor;
  Channel host(reactor, boot());
  try {
    const GuestConfig config = receive_config(host);
    enter_root(config);
    bring_up_loopback();
    if (config.start.mtu != 0) configure_guest_interface("eth0", config.start.mtu);

    // The router's address stands for the host's loopback.
    PortForwarder forwarder(reactor, PortForwarder::WorkloadIs::client);
    for (const std::uint16_t port : config.host_ports) {
      for (const IpAddress address : {loopback_v4, loopback_v6()}) {
        if (Fd socket = listen_on({address, port}))
          forwarder.add(std::move(socket), {{guest_network::router, port}});
      }
    }
    run_command(reactor, host, config);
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
