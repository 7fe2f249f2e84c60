#pragma once

#include <optional>

#include "pvisor/base/error.hpp"
#include "pvisor/base/source.hpp"
#include "pvisor/base/text.hpp"
#include "pvisor/control/file_plan.hpp"
#include "pvisor/control/host_ports.hpp"

/// What the launcher and the sandbox's init say to each other, over one Channel. The sandbox ends with it.
namespace pvisor::control {

/// A number travels as text.
enum class SandboxKind : std::uint8_t {
  // To init in namespaces, before all else, so that it works while the launcher plans the files.
  isolate,  ///< With the tun device's MTU, if there is to be one.
  // To init, first one of these two.
  prepare,   ///< A SandboxSpec. For a VM it carries the kernel and the initramfs.
  make_tun,  ///< A TunRequest. Init answers as to `prepare`, and exits.
  go,        ///< With the milliseconds after which to do as for `kill`, if there is a timeout.
  signal,
  resume,  ///< After a stop. The body is not empty if we are in the foreground.
  kill,
  set_host_ports,
  publish,  ///< The port inside. Carries the socket that listens outside.
  exec,     ///< Carries a socket, on which to run another command.
  name_askers,
  join_container,  ///< The id of its process, in whose network the published ports are.

  uncover,  ///< The answer to `may_uncover`. The launcher watches the file from now on.
  cover,    ///< A FileCover.
  // To the launcher.
  prepared,  ///< A Coverage. Carries the tun device and the DNS sockets, or the broker's channel.
  failed,    ///< An Error, in place of `prepared`.
  stopped,
  vm_failed,  ///< Why, before `exited`, if that was not the workload's doing.
  exited,     ///< The wait status.
  socket_allowed,
  socket_denied,
  listening,
  askers,            ///< An AskerReport: in answer to `name_askers`, and before `exited`.
  loopback_refused,  ///< A port on which the workload found no server of its own.
  undelivered,       ///< How many published connections were reset.
  lapsed,            ///< A path whose protection was lost for a moment.
  may_uncover,       ///< One of the covered files, which the workload wants to remove or replace.
};

/// What stands between a workload and the host.
enum class Isolation : std::uint8_t {
  namespaces,  ///< Its own network. The supervisor sees only what a network namespace doesn't hold.
  broker,      ///< Nothing but the supervisor, which makes every socket.
  none,
};

/// What the launcher found when it started, and passes on to the workload as it was.
struct Inheritance {
  std::vector<int> blocked_signals;
  std::vector<int> descriptors;  ///< Pipes and plain files. Anything else could be a way out.
  /// The workload can have the terminal to itself, as a shell would give it.
  bool owns_terminal = false;
};

struct VmSpec {
  Path qemu;
  std::optional<Path> virtiofsd;  ///< Without it, the shared paths go by 9p.
  std::uint32_t most_inodes = 0;  ///< That virtiofsd has descriptors for.
  bool has_kvm = false;
  std::uint64_t memory_mib = 0;
  std::uint64_t cpus = 0;
  std::uint16_t mtu = 0;  ///< 0 without a network.
  std::optional<Path> rootfs;
  std::vector<Path> shared;  ///< Writable, at the same paths. Resolved and sorted.

  PathMap<std::string> files;
  bool has_terminal = false;
  std::vector<std::uint16_t> published_ports;

  bool as_root = false;
  /// What root in the guest can't read, since we can't. It finds them empty. A folder ends with a slash.
  Strings unreadable;
  Path modules;  ///< The kernel's folder of them, for root to load from.
};

/// All that init sets up and runs. Init has no environment and none of the launcher's memory, so this is all
/// that it knows, and no secret may be put here.
struct SandboxSpec {
  Isolation isolation = Isolation::none;
  Strings command;
  Strings environment;
  Path workspace;
  Inheritance inheritance;

  // With namespaces.
  /// The command runs in this VM, which goes on until the run's end, so that its last bytes are delivered.
  std::optional<VmSpec> vm;

  // With a supervisor.
  FilePlan files;
  HostPorts host_ports;
  std::vector<Path> allowed_sockets;
  std::uint32_t listener_poll_ms = 0;

  /// A command to run at the end, even if the launcher was killed.
  Strings clean_up;
};

/// Shows the workload its own version of a file, which the launcher has moved to `source`.
struct FileCover {
  Path path;
  Path source;
};

/// Programs, as in "node install.js in /src/app", each with the sockets that it has used. Later entries are
/// newer.
using AskerReport = std::vector<std::pair<std::string, std::vector<Source>>>;

/// For a tun device in the network namespace of another process.
struct TunRequest {
  int process = 0;
  std::uint16_t mtu = 0;
};

/// These are CBOR, since a path or a variable need not be UTF-8.
template <typename Body>
std::string pack(const Body& body);
template <typename Body>
Body unpack(std::string_view bytes);

std::string pack_error(const Error& error);
Error unpack_error(std::string_view bytes);

}  // namespace pvisor::control
