#include <fcntl.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "pvisor/os/process_tree.hpp"
#include "pvisor/os/socket_lookup.hpp"
#include "pvisor/os/sockets.hpp"
#include "pvisor/sandbox/supervisor/supervisor_base.hpp"

namespace pvisor::sandbox {
namespace {

/// SIOCUNIXFILE, whose header clashes with libc's. It opens the file that a Unix socket is bound to.
constexpr unsigned long open_bound_file = SIOCPROTOPRIVATE;

/// Identifies the network namespace that a socket belongs to. 0 if it is no socket.
std::uint64_t network_of(int socket) {
  std::uint64_t cookie = 0;
  socklen_t size = sizeof cookie;
  getsockopt(socket, SOL_SOCKET, SO_NETNS_COOKIE, &cookie, &size);
  return cookie;
}

/// Whether a send on it goes to its peer, whatever address comes with the data.
bool ignores_destinations(int socket) {
  if (get_option(socket, SOL_SOCKET, SO_DOMAIN) == AF_UNIX)
    return get_option(socket, SOL_SOCKET, SO_TYPE) != SOCK_DGRAM;
  return get_option(socket, SOL_SOCKET, SO_TYPE) == SOCK_STREAM &&
         get_option(socket, SOL_SOCKET, SO_PROTOCOL) == IPPROTO_TCP;
}

/// Gives us our own descriptor for a call's first argument.
class DescriptorFetcher {
 public:
  /// Without one, errno says why.
  Fd fetch(const SystemCall& call) {
    if (call.thread() == last_caller_) {
      if (Fd socket = take(last_handle_, call)) return socket;
    }
    constexpr unsigned of_thread =
        O_EXCL;  // PIDFD_THREAD, from Linux 6.9. Before it, only a main thread has a handle.
    last_caller_ = call.thread();
    last_handle_ = open_handle(call.thread(), of_thread);
    if (!last_handle_) last_handle_ = open_handle(call.thread(), 0);
    if (last_handle_) return take(last_handle_, call);
    return take(
        open_handle(static_cast<pid_t>(parse_number(status_field(call.status(), "Tgid")).value_or(0)), 0),
        call);
  }

 private:
  static Fd open_handle(pid_t id, unsigned flags) {
    return Fd(static_cast<int>(syscall(SYS_pidfd_open, id, flags)));
  }
  static Fd take(const Fd& handle, const SystemCall& call) {
    return Fd(static_cast<int>(syscall(SYS_pidfd_getfd, handle.get(), call.integer(0), 0)));
  }

  pid_t last_caller_ = 0;
  Fd last_handle_;  // It fails once that thread has gone, whoever has its id by then.
};

/// A network namespace holds everything but Unix sockets with a path. A filter can't tell those from others,
/// so every connect comes here.
class NamespaceSupervisor final : public Supervisor {
 public:
  NamespaceSupervisor(Reactor& reactor, Fd notifications, SupervisorConfig config)
      : Supervisor(reactor, std::move(notifications), std::move(config)) {}

 private:
  void handle(const SystemCall& call) override {
    if (call.number() == SYS_socketpair) return UnixGate::make_pair(call);
    if (call.number() == SYS_socket) {
      const Fd made(socket(AF_UNIX, UnixGate::safe_type(call.integer(1)) | SOCK_CLOEXEC, call.integer(2)));
      return call.finish(made ? call.give(made, (call.integer(1) & SOCK_CLOEXEC) != 0) : -errno);
    }
    auto socket = std::make_shared<const Fd>(fetcher_.fetch(call));
    if (!*socket) return call.finish(-errno);
    const std::uint64_t network = network_of(socket->get());
    if (network == 0) return call.finish(-ENOTSOCK);
    // We have capabilities over our own namespace and those nested in it, and over no other. A socket of any
    // other was inherited, or passed in by a process outside.
    const bool is_inside = network == own_network_ || Fd(ioctl(socket->get(), SIOCGSKNS));
    if (!is_inside && !(call.is_send() && ignores_destinations(socket->get()))) return call.finish(-EACCES);
    if (call.is_send() || call.number() == SYS_bind) {
      if (call.is_send() && get_option(socket->get(), SOL_SOCKET, SO_TYPE) == SOCK_DGRAM)
        note_asker(call, socket->get(), false);
      socket.reset();  // First, or the caller's close might not be the last.
      return call.leave_to_kernel();
    }
    if (call.number() == SYS_listen) return listen(call, std::move(socket));
    connect(call, std::move(socket));
  }

  void connect(const SystemCall& call, SharedFd socket) {
    SocketAddress address;
    if (const Result error = call.read_address(address)) return call.finish(error);
    const std::string name = UnixGate::name_in(address);
    if (!name.empty() && name[0] != '@') return unix_gate_.connect(call, std::move(socket), name);

    const int descriptor = socket->get();
    const auto endpoint = endpoint_of(address.get());
    const auto local = endpoint ? as_loopback(*endpoint) : std::nullopt;
    // The router's address stands for the host's loopback. A server inside comes first.
    if (local && config_.host_ports->reach_tcp(local->port) &&
        get_option(descriptor, SOL_SOCKET, SO_TYPE) == SOCK_STREAM && tcp_listeners_at(*local).empty()) {
      if (address.family() == AF_INET6) set_option(descriptor, IPPROTO_IPV6, IPV6_V6ONLY, 0);
      address = SocketAddress({guest_network::router, local->port}, address.family());
    }
    blocked_calls_.perform(call, std::move(socket),
                           endpoint ? BlockedCalls::Until::writable : BlockedCalls::Until::next_look,
                           [this, call, descriptor, address, local] {
                             const Result result = connect_now(descriptor, address);
                             // UDP's connect is done at once, and TCP's has only begun.
                             if (result == 0 || result == -EINPROGRESS)
                               note_asker(call, descriptor, result != 0);
                             // On loopback the answer is there at once, though a socket that doesn't block is
                             // told later.
                             if (local && result == -EINPROGRESS &&
                                 (get_option(descriptor, IPPROTO_TCP, TCP_INFO) & 0xff) == TCP_CLOSE)
                               config_.on_loopback_refused(local->port);
                             return result;
                           });
  }

  void note_asker(const SystemCall& call, int socket, bool is_tcp) {
    if (const auto own = local_endpoint(socket); own && own->port != 0)
      askers_.note(call, is_tcp ? tcp_source(own->port) : udp_source(own->port));
  }

  void listen(const SystemCall& call, SharedFd socket) {
    Fd file(ioctl(socket->get(), open_bound_file));
    if (!file && errno == EMFILE)
      return call.finish(-EMFILE);  // Unnoted, it would pass for one of the host's.
    if (file) unix_gate_.note_inside(std::move(file));
    // A Unix socket's clients are told who called listen, so that must be the workload.
    if (get_option(socket->get(), SOL_SOCKET, SO_DOMAIN) == AF_UNIX) return call.leave_to_kernel();
    const Result result = result_of(::listen(socket->get(), call.integer(1)));
    if (const auto local = local_endpoint(socket->get()); local && result == 0)
      config_.on_listen(local->port);
    socket.reset();
    call.finish(result);
  }

  std::uint64_t own_network_ = network_of(make_socket_pair().first.get());
  DescriptorFetcher fetcher_;
};

}  // namespace

std::unique_ptr<CallServer> supervise_namespace(Reactor& reactor, Fd notifications, SupervisorConfig config) {
  return std::make_unique<NamespaceSupervisor>(reactor, std::move(notifications), std::move(config));
}

}  // namespace pvisor::sandbox
