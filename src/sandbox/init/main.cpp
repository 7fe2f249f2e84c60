// sandbox-init: the launcher starts it, with the number of its channel as the only argument.
// `pvisor exec` becomes it, with a folder and a command after that number.

#include "init.hpp"
#include "pvisor/os/namespaces.hpp"
#include "pvisor/os/process.hpp"
#include "pvisor/sandbox/network/interfaces.hpp"

namespace pvisor::sandbox {
namespace {

using control::SandboxKind;

/// The tun device, and after it the DNS sockets unless the guest has a resolver of its own.
std::vector<Fd> make_tun_for(const control::TunRequest& request) {
  enter_network_of(request.process);
  bring_up_loopback();
  std::vector<Fd> ends;
  ends.push_back(at_place(fmt::format("process {}", request.process), [&] { return make_tun(request.mtu); }));
  try {
    for (Fd& dns : listen_for_dns()) ends.push_back(std::move(dns));
  } catch (const Error&) {
    return ends;
  }
  return ends;
}

int serve(Fd socket) {
  Reactor reactor;
  Channel launcher(reactor, std::move(socket));
  auto request = launcher.await();
  std::optional<Init> init;
  try {
    std::optional<std::vector<Fd>> network;
    if (request && request->as<SandboxKind>() == SandboxKind::isolate) {
      network = isolate(parse_number(request->body));
      request = launcher.await();
    }
    if (!request) return 0;
    if (request->as<SandboxKind>() == SandboxKind::make_tun) {
      launcher.send(SandboxKind::prepared, control::pack(record::Coverage()),
                    make_tun_for(control::unpack<control::TunRequest>(request->body)));
      return 0;
    }
    init.emplace(reactor, launcher, std::move(*request)).prepare(std::move(network));
  } catch (const Error& error) {
    launcher.send(SandboxKind::failed, control::pack_error(error));
    launcher.flush();
    return 0;
  }
  init->serve();
  return 0;
}

}  // namespace
}  // namespace pvisor::sandbox

int main(int count, char** arguments) {
  using namespace pvisor;
  exit_with([&] {
    const auto channel = count == 2 || count > 3 ? parse_number(arguments[1]) : std::nullopt;
    if (!channel) throw failure("this program is a part of pvisor").with_remedy("use `pvisor run`");
    if (count > 3)
      return sandbox::run_exec_client(Fd(static_cast<int>(*channel)), arguments[2],
                                      {arguments + 3, arguments + count});
    return sandbox::serve(Fd(static_cast<int>(*channel)));
  });
}
