#pragma once

#include <termios.h>

#include <csignal>
#include <functional>

#include "pvisor/event/reactor.hpp"
#include "pvisor/policy/rule.hpp"
#include "pvisor/sandbox/confine/workload_confinement.hpp"
#include "pvisor/sandbox/files/file_view.hpp"

namespace pvisor::launcher {

/// What the launcher found when it started, and must pass on to the workload as it was.
struct Inheritance {
  sigset_t blocked_signals{};
  std::vector<int> descriptors;  ///< Pipes and plain files. Anything else could be a way out.
  /// The terminal's mode, if we are in its foreground.
  std::optional<termios> terminal;
  /// The workload can have the terminal to itself, as a shell would give it.
  bool owns_terminal = false;

  /// Before the launcher opens or blocks anything.
  static Inheritance take();
};

/// What an init process sets up and runs. Init is a fork of the launcher, so none of this is serialized.
struct Job {
  Inheritance inheritance;
  sandbox::Isolation isolation = sandbox::Isolation::none;
  /// The workload's process. Its result is the exit code.
  std::function<int()> body;
  std::vector<int> descriptors;  ///< Of our own, that the body needs.
  Path workspace;

  // With namespaces.
  std::optional<std::uint16_t> tun_mtu;
  sandbox::FilePlan files;
  Callback add_mounts = [] {};

  // With a supervisor.
  policy::Policy policy;
  std::vector<Path> allowed_sockets;
  Strings nameservers;
  bool reports_listeners = false;

  /// What the body started goes on until the run's end, as a VM must while its last bytes are delivered.
  bool lingers = false;
  /// After the body's end: what went wrong with it, if that was not the workload's doing.
  std::function<std::string()> own_failure = [] { return ""; };
  /// Runs at the end, even if the launcher was killed.
  Callback clean_up = [] {};

  std::vector<int> all_descriptors() const {
    std::vector<int> all = descriptors;
    all.insert(all.end(), inheritance.descriptors.begin(), inheritance.descriptors.end());
    return all;
  }
};

/// What the launcher and its init say to each other. A number travels as text.
enum class InitKind : std::uint8_t {
  // To init.
  mapped,
  go,
  signal,
  resume,  ///< After a stop. The body is not empty if we are in the foreground.
  kill,
  set_policy,
  publish,  ///< The port inside. Carries the socket that listens outside.

  // To the launcher.
  prepared,  ///< A Coverage. Carries the tun device and the DNS sockets, or the broker's channel.
  failed,    ///< This driver can't work here.
  refused,   ///< It can, but not with these files. No weaker driver may take its place.
  stopped,
  exited,  ///< The wait status.
  socket_allowed,
  socket_denied,
  listening,
  undelivered,  ///< How many published connections were reset.
  lapsed,       ///< A path whose protection was lost for a moment.
};

}  // namespace pvisor::launcher

namespace pvisor::sandbox {

/// The whole life of an init process.
int be_init(const launcher::Job& job, Fd launcher);

}  // namespace pvisor::sandbox
