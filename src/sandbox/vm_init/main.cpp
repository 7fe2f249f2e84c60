#include <list>

#include "order.hpp"
#include "pvisor/base/error.hpp"
#include "pvisor/event/listener.hpp"
#include "pvisor/event/roster.hpp"
#include "pvisor/os/process.hpp"
#include "pvisor/os/sockets.hpp"
#include "pvisor/sandbox/network/interfaces.hpp"
#include "pvisor/stream/splice.hpp"

namespace pvisor::guest {
namespace {

Order take_order(Channel& host) {
  Order order;
  while (const auto message = host.await()) {
    const auto kind = message->as<Kind>();
    const std::string& body = message->body;
    if (kind == Kind::argument) order.command.push_back(body);
    if (kind == Kind::variable) order.environment.push_back(body);
    if (kind == Kind::file) order.files[body.substr(0, body.find('\0'))] = body.substr(body.find('\0') + 1);
    if (kind == Kind::share) order.shares.emplace_back(body);
    if (kind == Kind::host_port) order.host_ports.push_back(from_bytes<std::uint16_t>(body));
    if (kind == Kind::workspace) order.workspace = body;
    if (kind == Kind::hostname) order.hostname = body;
    if (kind != Kind::start) continue;
    order.start = from_bytes<Start>(body);
    return order;
  }
  fail("the host hung up");
}

int serve() {
  Reactor reactor;
  Channel host(reactor, boot());
  try {
    const Order order = take_order(host);
    enter_root(order);
    sandbox::bring_up_loopback();
    if (order.start.mtu != 0) sandbox::configure_guest_interface("eth0", order.start.mtu);

    // The router's address stands for the host's loopback.
    Roster<Splice> splices(reactor);
    std::list<Listener> listeners;
    for (const std::uint16_t port : order.host_ports) {
      for (const IpAddress address : {loopback_v4, loopback_v6()}) {
        Fd socket = listen_on({address, port});
        if (!socket) continue;
        listeners.emplace_back(reactor, std::move(socket), [&, port](Fd client) {
          splices.add(reactor, std::move(client), std::vector<Endpoint>{{guest_network::router, port}});
        });
      }
    }
    run_command(reactor, host, order);
  } catch (const std::runtime_error& error) {
    host.send(Kind::failed, error.what());
    host.flush();
    host.await();
  }
  return 0;
}

}  // namespace
}  // namespace pvisor::guest

int main() { pvisor::exit_with(pvisor::guest::serve); }
