#include "pvisor/launcher/executor/ways_in.hpp"

#include "pvisor/base/error.hpp"
#include "pvisor/launcher/executor/job.hpp"
#include "pvisor/os/namespaces.hpp"
#include "pvisor/os/process.hpp"
#include "pvisor/os/sockets.hpp"
#include "pvisor/sandbox/network/interfaces.hpp"

namespace pvisor::launcher {

using control::Kind;

std::uint16_t start_with_proxy(Run& session) {
  Fd listener = listen_on({loopback_v4});
  check(listener.get(), "listen on loopback for the proxy");
  const std::uint16_t port = local_endpoint(listener.get()).value().port;
  session.start(record::Driver::proxy);
  session.attach(Kind::attach_proxy, descriptors(std::move(listener)));
  return port;
}

void attach_tun(Run& session, Message& carrier) {
  session.attach(Kind::attach_tun, descriptors(carrier.take_descriptor(0)));
  if (carrier.descriptors.size() > 1)
    session.attach(Kind::attach_dns, descriptors(carrier.take_descriptor(1), carrier.take_descriptor(2)));
}

Message make_tun_in(Reactor& reactor, pid_t process, std::uint16_t mtu) {
  auto [ours, theirs] = make_socket_pair();
  const pid_t helper = spawn([&, &socket = theirs] {
    Reactor own_reactor;
    Channel parent(own_reactor, std::move(socket));
    std::vector<Fd> ends;
    std::string problem;
    try {
      enter_network_of(process);
      sandbox::bring_up_loopback();
      ends.push_back(at_place(fmt::format("process {}", process), [&] { return sandbox::make_tun(mtu); }));
      for (Fd& dns : sandbox::listen_for_dns()) ends.push_back(std::move(dns));
    } catch (const Error& error) {
      problem =
          error.what();  // With the device made, it only means that the guest has a resolver of its own.
    }
    parent.send(InitKind::prepared, problem, std::move(ends));
    return 0;
  });
  theirs.reset();
  auto carrier = Channel(reactor, std::move(ours)).await();
  wait_for_exit(helper);
  if (!carrier || carrier->descriptors.empty())
    throw Error(carrier ? carrier->body : "the process that makes the tun device was killed");
  return std::move(*carrier);
}

}  // namespace pvisor::launcher
