#pragma once

#include "pvisor/engine/flow/relay.hpp"
#include "pvisor/stream/memory_stream.hpp"

namespace pvisor::engine {

/// A connection to an origin server, as an in-memory stream. It may outlive the client that it was made for,
/// to deliver that client's last request.
class OriginConnection final : public Operation {
 public:
  /// Is told nothing more once it has let go, by any of the last four calls below.
  class Owner : public MemoryStream::Peer {
   public:
    virtual void on_origin_failed(const std::string& why) = 0;

   protected:
    ~Owner() = default;
  };

  OriginConnection(FlowContext& context, UpstreamStream server, bool tls, Owner& owner, Callback leave);

  bool serves(const policy::Destination& destination, bool tls) const {
    return tls == tls_ && destination == relay_.upstream().destination();
  }
  void start() { relay_.start(); }
  /// Takes all of `bytes`, and moves what can be moved each way.
  void send(ByteQueue& bytes);
  std::size_t unsent() const { return stream_.output.size(); }
  void note_error(std::string error) { relay_.upstream().note_error(std::move(error)); }

  void close(bool reset);
  /// Closes once all that was sent has been delivered.
  void close_when_delivered();
  /// Hands the server's end on, with whatever the owner has not read.
  UpstreamStream release();
  void let_go();

 private:
  bool tls_;
  Owner* owner_;
  Callback leave_;
  MemoryStream stream_;
  Relay relay_;
};

}  // namespace pvisor::engine
