#include <ares.h>
#include <arpa/nameser.h>

#include <list>
#include <map>

#include "pvisor/base/error.hpp"
#include "pvisor/engine/resolver/resolver.hpp"

namespace pvisor::engine {
namespace {

Resolver::Result to_result(int status, Bytes reply, DnsType type) {
  if (status == ARES_ENOTFOUND) return {{DnsCode::no_such_name}};
  if (status == ARES_ENODATA) return {};
  if (status != ARES_SUCCESS) return {{DnsCode::server_failure}, ares_strerror(status)};
  auto answer = parse_dns_answer(reply, type);
  if (!answer) return {{DnsCode::server_failure}, ares_strerror(ARES_EBADRESP)};
  return {std::move(*answer)};
}

class AresResolver : public Resolver {
 public:
  explicit AresResolver(Reactor& reactor) : reactor_(reactor), timer_(reactor) {}
  ~AresResolver() override { close(); }

  void configure(const control::ResolverSettings& settings) override {
    close();
    settings_ = settings;
    for (auto query = queries_.begin(); query != queries_.end();) send(*query++);
  }

  void query(const std::string& name, DnsType type, std::function<void(Result)> done) override {
    Query& query = queries_.emplace_back(Query{this, name, type, std::move(done)});
    query.place = std::prev(queries_.end());
    send(query);
  }

 private:
  struct Query {
    AresResolver* resolver;
    std::string name;
    DnsType type;
    std::function<void(Result)> done;
    std::list<Query>::iterator place;
    bool asked_twice = false;
  };

  struct Socket {
    Watch watch;  // Borrowed: c-ares closes the descriptor.
    bool wants_write = false;
  };

  /// Every option is given, so that c-ares reads neither the engine's files nor its environment.
  int open() {
    std::string dns_only = "b";
    std::string no_file = "/dev/null";
    ares_options options{};
    options.flags = ARES_FLAG_NOSEARCH | ARES_FLAG_NOALIASES | ARES_FLAG_EDNS;
    options.ednspsz = 1232;
    options.timeout = std::clamp(settings_.timeout_seconds, 1, 2) * 1000;  // It doubles with each round.
    options.tries = std::clamp(settings_.attempts, 1, 3);
    options.lookups = dns_only.data();
    options.resolvconf_path = no_file.data();
    options.socket_receive_buffer_size = 1 << 20;
    options.sock_state_cb = on_socket_state;
    options.sock_state_cb_data = this;
    int given = ARES_OPT_FLAGS | ARES_OPT_EDNSPSZ | ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_LOOKUPS |
                ARES_OPT_RESOLVCONF | ARES_OPT_SOCK_RCVBUF | ARES_OPT_SOCK_STATE_CB | ARES_OPT_NOROTATE;
#ifdef ARES_OPT_QUERY_CACHE
    // Its cache would keep a missing name for an hour. The caching resolver above this one has the limits.
    options.qcache_max_ttl = 0;
    given |= ARES_OPT_QUERY_CACHE;
#endif
    const int status = ares_init_options(&channel_, &options, given);
    if (status != ARES_SUCCESS) return status;
    const int set = set_servers();
    if (set != ARES_SUCCESS) close();
    return set;
  }

  /// Before 1.24, c-ares takes one interface for all servers, so link-local ones are asked only when there is
  /// no other.
  int set_servers() {
    Strings servers = settings_.servers;
    std::erase_if(servers,
                  [](const std::string& server) { return ARES_VERSION < 0x011800 && contains(server, '%'); });
    if (servers.empty() && !settings_.servers.empty()) {
      const std::string& first = settings_.servers[0];
      ares_set_local_dev(channel_, first.substr(first.find('%') + 1).c_str());
      for (const std::string& server : settings_.servers)
        servers.push_back(server.substr(0, server.find('%')));
    }
    return ares_set_servers_csv(channel_, join(servers, ",").c_str());
  }

  void close() {
    if (channel_ != nullptr) ares_destroy(std::exchange(channel_, nullptr));
    timer_.cancel();
  }

  void send(Query& query) {
    if (const int status = channel_ == nullptr ? open() : ARES_SUCCESS; status != ARES_SUCCESS) {
      return on_reply(&query, status, 0, nullptr, 0);
    }
    // A send would swallow a server's refusal of an earlier query, which would then wait for its timeout.
    for (auto socket = sockets_.begin(); socket != sockets_.end();) {
      const int fd = socket->first;
      process(fd, ARES_SOCKET_BAD);
      socket = sockets_.upper_bound(fd);
    }
    ask(query);
    if (!timer_.running()) watch_time();
  }

  void ask(Query& query) {
    ares_query(channel_, query.name.c_str(), ns_c_in, static_cast<int>(query.type), on_reply, &query);
  }

  /// c-ares may call this from inside `send`, so the result is posted.
  static void on_reply(void* data, int status, int /*timeouts*/, unsigned char* reply, int size) noexcept {
    if (status == ARES_EDESTRUCTION) return;  // The query stays listed, for the next channel.
    auto& query = *static_cast<Query*>(data);
    AresResolver& self = *query.resolver;
    // When a server rejects EDNS, c-ares stops using it, but repeats only the first of the queries under way.
    if (status == ARES_EFORMERR && !std::exchange(query.asked_twice, true)) return self.ask(query);
    Result result = to_result(status, {reply, static_cast<std::size_t>(size)}, query.type);
    self.reactor_.post(self.lifetime_.guard(
        [done = std::move(query.done), result = std::move(result)]() mutable { done(std::move(result)); }));
    self.queries_.erase(query.place);
  }

  static void on_socket_state(void* data, int fd, int wants_read, int wants_write) noexcept {
    auto& self = *static_cast<AresResolver*>(data);
    Socket& socket = self.sockets_[fd];
    if (wants_read == 0 && wants_write == 0) {
      socket.watch.release().release();
      self.sockets_.erase(fd);
      return;
    }
    if (!socket.watch) socket.watch = Watch(self.reactor_, Fd(fd));
    socket.wants_write = wants_write != 0;
    self.watch_socket(fd);
  }

  void watch_socket(int fd) {
    const auto found = sockets_.find(fd);
    if (found == sockets_.end()) return;
    found->second.watch.when_readable([this, fd] { process(fd, ARES_SOCKET_BAD); });
    if (found->second.wants_write)
      found->second.watch.when_writable([this, fd] { process(ARES_SOCKET_BAD, fd); });
  }

  /// Looks at least once a second, since a later query may be due before the one that the timer was set for.
  void watch_time() {
    if (queries_.empty()) return timer_.cancel();
    timeval longest{.tv_sec = 1};
    timeval storage{};
    const timeval* wait = ares_timeout(channel_, &longest, &storage);
    timer_.start(std::chrono::seconds(wait->tv_sec) + std::chrono::microseconds(wait->tv_usec + 1000),
                 [this] { process(ARES_SOCKET_BAD, ARES_SOCKET_BAD); });
  }

  void process(int readable, int writable) {
    ares_process_fd(channel_, readable, writable);
    watch_socket(std::max(readable, writable));
    if (queries_.empty() || !timer_.running()) watch_time();
  }

  Reactor& reactor_;
  control::ResolverSettings settings_;
  ares_channel channel_ = nullptr;  // Made at the first query.
  std::list<Query> queries_;
  std::map<int, Socket> sockets_;
  Timer timer_;
  Lifetime lifetime_;
};

}  // namespace

std::unique_ptr<Resolver> make_ares_resolver(Reactor& reactor) {
  return std::make_unique<AresResolver>(reactor);
}

}  // namespace pvisor::engine
