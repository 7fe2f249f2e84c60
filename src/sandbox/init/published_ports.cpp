#include "published_ports.hpp"

#include "pvisor/base/limits.hpp"

namespace pvisor::sandbox {

void PublishedPorts::add(Fd listener, std::uint16_t port) {
  listeners_.emplace_back(reactor_, std::move(listener), [this, port](Fd client) {
    splices_.add(reactor_, std::move(client),
                 std::vector<Endpoint>{{loopback_v4, port}, {loopback_v6(), port}});
  });
}

void PublishedPorts::finish(std::function<void(std::size_t)> done) {
  std::size_t owing = 0;
  std::size_t moved = 0;
  splices_.for_each([&](const Splice& splice) {
    owing += splice.owes_client() ? 1 : 0;
    moved += splice.bytes_moved();
  });
  if (owing > 0 && !given_up_ && progress_.stalled_for(moved) < Limits().delivery_stall)
    return next_look_.start(std::chrono::milliseconds(10), [this, done = std::move(done)] { finish(done); });
  splices_.for_each([](Splice& splice) { splice.end(splice.owes_client()); });
  done(owing);
}

}  // namespace pvisor::sandbox
