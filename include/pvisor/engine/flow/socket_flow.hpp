#pragma once

#include "pvisor/engine/flow/relay.hpp"

namespace pvisor::engine {

/// A flow whose guest end is a kernel socket, as under the broker and the explicit proxy.
class SocketFlow final : public Operation, Relay::Guest {
 public:
  /// What has already been read from the guest, and is still to be written to it.
  struct Leftovers {
    Bytes from_guest;
    Bytes to_guest;
  };

  SocketFlow(Watch socket, std::unique_ptr<Upstream> upstream, Leftovers leftovers, Callback leave);

 private:
  std::size_t room() override;
  void deliver(Block block, std::size_t size, bool /*last*/) override { write(block.first(size)); }
  void deliver_end() override;
  bool caught_up() override;
  void on_advanced() override;
  void on_ended(bool reset) override;

  void read();
  void write(Bytes more);

  Watch socket_;
  Budget& budget_;
  Budget::Charge charge_;
  ByteQueue unsent_;
  bool reading_ = false;
  bool read_out_ = false;
  bool ending_ = false;
  bool broken_ = false;
  Callback leave_;
  Relay relay_;
};

}  // namespace pvisor::engine
