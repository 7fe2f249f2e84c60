#pragma once

#include "pvisor/base/bytes.hpp"
#include "pvisor/event/reactor.hpp"

namespace pvisor {

/// Writes to a descriptor whose reader may stop, without ever blocking. The descriptor is left blocking,
/// since other processes may share it.
class OutputQueue {
 public:
  /// `on_idle` is called when a queue that had to wait has been written, or has failed.
  OutputQueue(
      Reactor& reactor, Fd output, Callback on_idle = [] {});

  /// After an error it does nothing.
  void write(std::string_view data);
  std::size_t size() const { return queue_.size(); }
  /// The errno of the write that failed, or 0.
  int error() const { return error_; }

  /// Blocks until all is written. It gives up after `patience` without progress, or if we are asked to end.
  void drain(Duration patience);

 private:
  void write_queued();

  Watch output_;
  std::size_t largest_write_;
  ByteQueue queue_;
  int error_ = 0;
  Callback on_idle_;
};

}  // namespace pvisor
