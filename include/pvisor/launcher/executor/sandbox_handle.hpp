#pragma once

#include "pvisor/control/sandbox_protocol.hpp"
#include "pvisor/event/channel.hpp"
#include "pvisor/record/coverage.hpp"

namespace pvisor::launcher {

/// The launcher's hold on a sandbox's init, and through it on the workload. Letting go ends them both.
class SandboxHandle {
 public:
  /// Starts init, which loads and makes its network while the caller makes the spec. That has a tun device if
  /// there is an MTU for one. Errors here and below have a remedy.
  SandboxHandle(Reactor& reactor, control::Isolation isolation, std::optional<std::uint16_t> tun_mtu = {});
  SandboxHandle(const SandboxHandle&) = delete;
  ~SandboxHandle() { end(); }

  /// Returns with the sandbox complete and the workload about to start. The result is for the engine: the tun
  /// device and the DNS sockets, or the broker's channel. Throws if any step fails.
  std::vector<Fd> prepare(control::SandboxSpec spec, std::vector<Fd> descriptors = {});
  /// The two halves of that, for a caller with work to do between them.
  void send_spec(control::SandboxSpec spec, std::vector<Fd> descriptors = {});
  std::vector<Fd> await_prepared();
  /// Has init make those in another process's network instead.
  std::vector<Fd> make_tun(const control::TunRequest& request);

  control::Isolation isolation() const { return isolation_; }
  const record::Coverage& coverage() const { return coverage_; }
  Channel& init() { return *init_; }

  /// If somebody has stopped init, lets it go on.
  void continue_if_stopped() const;
  /// For an init that doesn't obey.
  void kill() const;
  /// Lets go without waiting.
  void release() { init_.reset(); }
  /// Lets go and waits for init, so that the workload's processor time and peak memory count as our child's.
  void end();

 private:
  control::Isolation isolation_;
  pid_t process_ = 0;
  std::optional<Channel> init_;
  record::Coverage coverage_;
};

}  // namespace pvisor::launcher
