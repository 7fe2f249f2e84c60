#include <fcntl.h>
#include <linux/netlink.h>
#include <netinet/in.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "pending_connects.hpp"
#include "pvisor/control/broker_protocol.hpp"
#include "pvisor/event/channel.hpp"
#include "pvisor/os/process_tree.hpp"
#include "pvisor/os/socket_lookup.hpp"
#include "pvisor/os/sockets.hpp"
#include "pvisor/sandbox/broker/broker.hpp"
#include "pvisor/sandbox/supervisor/supervisor_base.hpp"
#include "udp_calls.hpp"

namespace pvisor::sandbox {
namespace {

using control::BrokerBody;
using control::BrokerKind;
using Kind = BrokeredSocket::Kind;
using Until = BlockedCalls::Until;

/// The broker. The workload shares the host's network, and has no socket but those made here.
class SocketSupervisor final : public Supervisor {
 public:
  SocketSupervisor(Reactor& reactor, Fd notifications, SupervisorConfig config, Fd engine)
      : Supervisor(reactor, std::move(notifications), std::move(config)),
        engine_(reactor, std::move(engine)),
        udp_(reactor, engine_, config_),
        table_(reactor, [this](std::uint32_t dial) {
          dials_.erase(dial);
          engine_.send(BrokerKind::abandon, BrokerBody{dial}.encode());
        }) {
    engine_.listen([this](const Message& message) { on_message(message); }, [] {});
  }
  /// The waiting calls hold UDP sockets, which must not outlive their network.
  ~SocketSupervisor() override { blocked_calls_.clear(); }

 private:
  void handle(const SystemCall& call) override {
    const int number = call.number();
    if (number == SYS_socket) return make_socket(call);
    if (number == SYS_socketpair) return UnixGate::make_pair(call);
    const Result found = SocketTable::inode_for(call);
    const auto inode = static_cast<ino_t>(found);
    BrokeredSocket* socket = found < 0 ? nullptr : table_.find(inode);
    if (socket != nullptr && socket->udp) return handle_udp(call, *socket);
    if (number == SYS_connect) {
      if (socket == nullptr) return call.finish(found < 0 ? found : -EISCONN);
      return connect(call, inode, *socket);
    }
    if (socket == nullptr && found >= 0 && !is_harmless(call, inode)) return call.finish(-EACCES);

    // None of the other calls can reach anything, on a socket that we made.
    const auto result = socket != nullptr ? emulate(call, *socket) : std::nullopt;
    result ? call.finish(*result) : call.leave_to_kernel();
  }

  void handle_udp(const SystemCall& call, const BrokeredSocket& socket) {
    if (call.is_send() || call.number() == SYS_connect) askers_.note(call, udp_source(socket.udp->id()));
    if (call.number() != SYS_bind) return answer_udp_call(call, socket, blocked_calls_);
    SocketAddress address;
    if (const Result error = call.read_address(address)) return call.finish(error);
    // One that the workload has closed may still hold the port, or take what is sent to it.
    const auto udp = socket.udp;
    if (udp_.holds(endpoint_of(address.get()).value_or(Endpoint()).port)) table_.sweep(true);
    call.finish(udp->bind(address));
  }

  void on_message(const Message& message) {
    const BrokerBody body = BrokerBody::decode(message.body);
    const auto kind = message.as<BrokerKind>();
    if (kind == BrokerKind::opened) return on_opened(body);
    UdpSocket* socket = udp_.find(body.id);
    if (socket != nullptr && kind == BrokerKind::refused) socket->refuse(body.endpoint, body.error == EACCES);
    if (socket != nullptr && kind == BrokerKind::datagram)
      socket->deliver({body.endpoint, {body.payload.begin(), body.payload.end()}});
  }

  /// For a socket that we didn't make: one from accept or socketpair, or one that a process outside passed
  /// in.
  bool is_harmless(const SystemCall& call, ino_t inode) {
    if (!call.is_send() && call.number() != SYS_bind && call.number() != SYS_listen) return true;
    std::array<char, 64> name{};
    getxattr(call.descriptor_path().c_str(), "system.sockprotoname", name.data(), name.size() - 1);
    const std::string_view protocol = name.data();
    if (protocol == "TCP" || protocol == "TCPv6") return call.is_send();
    return protocol == "NETLINK" || protocol == "UNIX-STREAM" ||
           (protocol == "UNIX" && is_packet_socket(inode));
  }

  /// The kernel's list can skip a socket while others come and go, so a miss is looked for twice.
  bool is_packet_socket(ino_t inode) {
    for (int looks = 0; looks < 2 && !packet_sockets_.contains(inode); ++looks)
      packet_sockets_ = unix_packet_sockets();
    return packet_sockets_.contains(inode);
  }

  void make_socket(const SystemCall& call) {
    const int family = call.integer(0);
    const int flags = call.integer(1) & SOCK_NONBLOCK;
    const int type = call.integer(1) & ~(SOCK_NONBLOCK | SOCK_CLOEXEC);
    const int protocol = call.integer(2);
    if (family == AF_NETLINK && protocol == NETLINK_ROUTE)
      return call.leave_to_kernel();  // To list interfaces.
    if (family != AF_UNIX && family != AF_INET && family != AF_INET6) return call.finish(-EAFNOSUPPORT);

    Kind kind = Kind::local;
    if (family != AF_UNIX) {
      kind = type == SOCK_STREAM ? Kind::tcp : Kind::datagram;
      if ((type != SOCK_STREAM && type != SOCK_DGRAM) ||
          (protocol != 0 && protocol != (kind == Kind::tcp ? IPPROTO_TCP : IPPROTO_UDP)))
        return call.finish(-EPROTONOSUPPORT);
    }
    Fd our_end;
    Fd made = with_descriptors([&] {
      if (kind == Kind::local)
        return Fd(socket(AF_UNIX, UnixGate::safe_type(type) | flags | SOCK_CLOEXEC, protocol));
      return kind == Kind::tcp ? make_loopback_socket(family, SOCK_STREAM | flags)
                               : make_packet_pair(flags, our_end);
    });
    if (!made) return call.finish(-errno);
    const auto copy = std::make_shared<const Fd>(std::move(made));
    table_.add({kind, family, copy,
                our_end ? std::make_shared<UdpSocket>(udp_, family, copy, std::move(our_end)) : nullptr});
    call.finish(call.give(*copy, (call.integer(1) & SOCK_CLOEXEC) != 0));
  }

  /// Our copies of sockets that the workload has closed may be what uses the descriptors up.
  template <typename Make>
  Fd with_descriptors(Make make) {
    Fd made = make();
    if (made || errno != EMFILE) return made;
    table_.sweep(true);
    return make();
  }

  static Fd make_packet_pair(int flags, Fd& our_end) {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | flags, 0, ends.data()) < 0) return {};
    our_end.reset(ends[1]);
    return Fd(ends[0]);
  }

  /// Nothing where the kernel's own answer is the right one.
  std::optional<Result> emulate(const SystemCall& call, BrokeredSocket& socket) {
    switch (call.number()) {
      case SYS_bind:
        return bind(call, socket);
      case SYS_listen:
        if (socket.dial == 0) socket.copy.reset();
        return std::nullopt;
      case SYS_getpeername:
        if (!socket.peer || socket.dial != 0) return std::nullopt;
        return call.write_address(SocketAddress(*socket.peer, socket.family), call.argument(1),
                                  call.argument(2));
      case SYS_getsockopt: {
        const int error = socket.outcome.value_or(0);
        if (error == 0 || call.integer(1) != SOL_SOCKET || call.integer(2) != SO_ERROR) return std::nullopt;
        socket.outcome.reset();
        return call.write(call.argument(3), &error, sizeof error) ? 0 : -EFAULT;
      }
      default:
        return std::nullopt;
    }
  }

  std::optional<Result> bind(const SystemCall& call, const BrokeredSocket& socket) {
    const SharedFd copy = socket.copy;
    SocketAddress address;
    if (!copy || call.read_address(address) != 0) return std::nullopt;
    const auto attempt = [&] { return result_of(::bind(copy->get(), address.get(), address.size)); };
    const std::string name = UnixGate::name_in(address);
    if (!name.empty() && name[0] != '@') return bind_path(call, name, attempt);
    if (const Result result = attempt(); result != -EADDRINUSE) return result;
    table_.sweep(true);  // Our copy of a socket that the workload has closed may be what holds the address.
    return attempt();
  }

  /// Only a file that is born during our own bind is known to be the workload's socket. It could swap in
  /// another.
  Result bind_path(const SystemCall& call, const std::string& path, const std::function<Result()>& attempt) {
    if (chdir(call.proc("cwd").c_str()) < 0) return -errno;
    umask(static_cast<mode_t>(parse_number(status_field(call.status(), "Umask"), 8).value_or(077)));
    timespec start{};
    clock_gettime(CLOCK_REALTIME_COARSE, &start);
    if (const Result error = attempt()) return error;
    Fd file(open(path.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
    if (UnixGate::is_untouched_since(file, start)) unix_gate_.note_inside(std::move(file));
    return 0;
  }

  void connect(const SystemCall& call, ino_t inode, BrokeredSocket& socket) {
    SocketAddress address;
    if (const Result error = call.read_address(address)) return call.finish(error);

    if (socket.dial != 0 || socket.outcome) return await_dial(call, inode, socket, -EALREADY);
    if (!socket.copy) return call.finish(-EISCONN);
    if (socket.kind == Kind::local) return connect_local(call, inode, socket, address);

    auto endpoint = endpoint_of(address.get());
    if (!endpoint || address.family() != socket.family) return call.finish(-EAFNOSUPPORT);
    const Endpoint named = *endpoint;
    if (const auto local = as_loopback(named); local && named.port != guest_network::dns_port) {
      const auto listeners = tcp_listeners_at(*local);
      if (are_inside(listeners))
        return connect_inside(call, inode, socket, SocketAddress(*local, socket.family), Until::writable);
      const bool by_rule = config_.host_ports->reach_tcp(local->port);
      if (!by_rule && (listeners.empty() || !local->address.is_v4())) return call.finish(-ECONNREFUSED);
      endpoint->address = by_rule ? guest_network::router : local->address;
    }
    if (named.port == guest_network::dns_port) endpoint->address = guest_network::router;
    if (!endpoint->address.is_v4()) return call.finish(-ENETUNREACH);

    // The engine dials while the socket is being parked.
    engine_.send(BrokerKind::open, BrokerBody{++tickets_, *endpoint}.encode());
    askers_.note(call, tcp_source(tickets_));
    if (const Result parked = pending_connects_.park(socket.copy->get(), socket.family, tickets_);
        parked != -EINPROGRESS) {
      engine_.send(BrokerKind::abandon, BrokerBody{tickets_}.encode());
      return call.finish(parked);
    }
    socket.peer = named;
    socket.dial = tickets_;
    table_.sweep_later();
    dials_[tickets_] = inode;
    await_dial(call, inode, socket, -EINPROGRESS);
  }

  void connect_local(const SystemCall& call, ino_t inode, BrokeredSocket& socket,
                     const SocketAddress& address) {
    const std::string name = UnixGate::name_in(address);
    if (name.empty()) return call.finish(-EINVAL);
    if (name[0] != '@') return unix_gate_.connect(call, socket.copy, name, [this, inode] { let_go(inode); });
    // A name with a line break in it could pass for another in the kernel's list.
    const auto listeners = contains(name, '\n') ? std::vector<ino_t>() : abstract_listeners_at(name);
    if (listeners.empty()) return call.finish(-ECONNREFUSED);
    if (!are_inside(listeners)) {
      const bool allowed = contains(config_.allowed_sockets, Path(name));
      config_.on_unix_socket(name, allowed);
      if (!allowed) return call.finish(-EACCES);
    }
    connect_inside(call, inode, socket, address, Until::next_look);
  }

  bool are_inside(const std::vector<ino_t>& listeners) {
    return !listeners.empty() &&
           std::ranges::all_of(listeners, [&](ino_t listener) { return table_.find(listener) != nullptr; });
  }

  void connect_inside(const SystemCall& call, ino_t inode, const BrokeredSocket& socket,
                      const SocketAddress& address, Until until) {
    blocked_calls_.perform(call, socket.copy, until, [this, inode, address, descriptor = socket.copy->get()] {
      const Result result = connect_now(descriptor, address);
      if (BrokeredSocket* known = result == -EINPROGRESS ? table_.find(inode) : nullptr) known->outcome = 0;
      if (result == 0 || result == -EINPROGRESS) let_go(inode);
      return result;
    });
  }

  void let_go(ino_t inode) {
    if (BrokeredSocket* socket = table_.find(inode)) socket->copy.reset();
  }

  void await_dial(const SystemCall& call, ino_t inode, BrokeredSocket& socket, Result meanwhile) {
    socket.waiting_call = call.id();
    blocked_calls_.perform(call, socket.copy, Until::next_look, [this, inode, meanwhile]() -> Result {
      BrokeredSocket* known = table_.find(inode);
      if (known == nullptr) return -ECONNABORTED;
      return known->dial != 0 ? meanwhile : -std::exchange(known->outcome, std::nullopt).value_or(0);
    });
  }

  void on_opened(const BrokerBody& answer) {
    const auto dial = dials_.extract(answer.id);
    const auto find = [&] { return dial ? table_.find(dial.mapped()) : nullptr; };
    Fd mate = with_descriptors([&] {
      errno = 0;
      return find() != nullptr && answer.error == 0 ? pending_connects_.join(find()->copy->get(), answer.id)
                                                    : Fd();
    });
    BrokeredSocket* socket = find();
    const bool joined = static_cast<bool>(mate);
    if (joined) engine_.send(BrokerKind::relay, answer.encode(), descriptors(std::move(mate)));
    if (!joined && answer.error == 0) engine_.send(BrokerKind::abandon, answer.encode());
    if (socket == nullptr) return;
    socket->dial = 0;
    socket->outcome = joined ? 0 : (answer.error != 0 ? answer.error : ECONNABORTED);
    if (joined) {
      socket->copy.reset();
    } else {
      socket->peer.reset();
      shutdown(socket->copy->get(), SHUT_RDWR);  // This ends the attempt, and wakes whoever polls for it.
    }
    blocked_calls_.nudge(socket->waiting_call);
  }

  Channel engine_;
  UdpNetwork udp_;
  std::set<ino_t> packet_sockets_;
  SocketTable table_;
  PendingConnects pending_connects_;
  std::map<std::uint32_t, ino_t> dials_;
  std::uint32_t tickets_ = 0;
};

}  // namespace

std::unique_ptr<CallServer> supervise_sockets(Reactor& reactor, Fd notifications, SupervisorConfig config,
                                              Fd engine) {
  return std::make_unique<SocketSupervisor>(reactor, std::move(notifications), std::move(config),
                                            std::move(engine));
}

}  // namespace pvisor::sandbox
