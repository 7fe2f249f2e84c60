#include "pvisor/engine/http/origin_connection.hpp"

namespace pvisor::engine {

OriginConnection::OriginConnection(FlowContext& context, UpstreamStream server, bool tls, Owner& owner,
                                   Callback leave)
    : tls_(tls),
      owner_(&owner),
      leave_(std::move(leave)),
      stream_(context.budget, owner),
      relay_(context, stream_, std::move(server), Relay::Names::not_inspected,
             [this](Pump::Outcome /*outcome*/) {
               leave_();
               if (owner_ != nullptr)
                 std::exchange(owner_, nullptr)->on_origin_failed(relay_.server().error());
             }) {}

void OriginConnection::send(ByteQueue& bytes) {
  if (stream_.output.empty()) {
    std::swap(stream_.output, bytes);
  } else {
    stream_.output.append(bytes.front());
  }
  bytes.clear();
  stream_.flush();
}

void OriginConnection::let_go() {
  owner_ = nullptr;
  stream_.detach();
}

void OriginConnection::close(bool reset) {
  let_go();
  relay_.close(reset);
}

void OriginConnection::close_when_delivered() {
  let_go();
  stream_.finish();
  stream_.flush();
}

UpstreamStream OriginConnection::release() {
  let_go();
  leave_();
  return relay_.release();
}

}  // namespace pvisor::engine
