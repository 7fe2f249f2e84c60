#include "pvisor/engine/dispatch/socket_clients.hpp"

#include "pvisor/stream/socket_stream.hpp"

namespace pvisor::engine {
namespace {

class SocketClient final : public Operation {
 public:
  SocketClient(FlowContext& context, Fd socket, Backend backend, SocketClients::Origin origin, Callback leave)
      : stream_(context.reactor, context.budget, std::move(socket)), backend_(std::move(backend)) {
    if (origin == SocketClients::Origin::our_network) stream_.watch_for_departure();
    serving_ = backend_.serve(stream_, std::move(leave));
  }

  ~SocketClient() override {
    serving_.reset();
    stream_.close(true);  // If it is still open, the run is being ended, which is no clean end of the data.
  }

 private:
  SocketStream stream_;
  Backend backend_;
  Pending serving_;
};

}  // namespace

void SocketClients::serve(Fd socket, Backend backend, Origin origin) {
  if (backend) clients_.add<SocketClient>(context_, std::move(socket), std::move(backend), origin);
}

}  // namespace pvisor::engine
