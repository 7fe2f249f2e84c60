#include "parent_tunnel.hpp"

#include <sys/socket.h>

#include "pvisor/base/error.hpp"
#include "pvisor/engine/message/http_reader.hpp"
#include "pvisor/url/url.hpp"

namespace pvisor::engine {
namespace {

/// The talk with a proxy that comes before a tunnel.
class Handshake : public Operation {
 protected:
  Handshake(Reactor& reactor, Connection connection, std::function<void(Connection)> done)
      : connection_(std::move(connection)), done_(std::move(done)), deadline_(reactor) {
    connection_.socket.when_readable([this] { read(); });
    deadline_.start(std::chrono::minutes(2), [this] { give_up(ETIMEDOUT, "did not answer"); });
  }

  /// Returns how much of it is the proxy's. What follows is the server's, and stays in the socket.
  virtual std::size_t take(Bytes seen) = 0;

  /// A new socket has room for a request, and if it fails the read will say so.
  void say(Bytes request) const {
    send(connection_.socket.fd(), request.data(), request.size(), MSG_NOSIGNAL);
  }
  void succeed() { has_ended_ = true; }
  void fail(int error_number, std::string_view why) {
    has_ended_ = true;
    connection_.error_number = error_number;
    connection_.error = fmt::format("the parent proxy {}", why);
  }

 private:
  void read() {
    std::array<std::uint8_t, 4096> buffer{};
    const ssize_t size = recv(connection_.socket.fd(), buffer.data(), buffer.size(), MSG_PEEK);
    if (size == 0 || (size < 0 && errno != EAGAIN)) return give_up(ECONNREFUSED, "hung up");
    if (size > 0)
      recv(connection_.socket.fd(), buffer.data(), take(Bytes(buffer).first(static_cast<std::size_t>(size))),
           0);
    has_ended_ ? finish() : connection_.socket.when_readable([this] { read(); });
  }

  void give_up(int error_number, std::string_view why) {
    fail(error_number, why);
    finish();
  }

  void finish() {
    deadline_.cancel();
    if (connection_.error_number != 0) connection_.socket = {};
    std::exchange(done_, nullptr)(std::move(connection_));
  }

  Connection connection_;
  std::function<void(Connection)> done_;
  bool has_ended_ = false;
  Timer deadline_;
};

class HttpHandshake final : public Handshake, HttpReader::Handler {
 public:
  HttpHandshake(Reactor& reactor, Connection connection, const Permit& permit,
                std::function<void(Connection)> done)
      : Handshake(reactor, std::move(connection), std::move(done)) {
    HttpHead request{.method = "CONNECT", .target = permit.destination().to_string()};
    request.set("Host", request.target);
    if (const auto& credentials = permit.parent()->credentials)
      request.set("Proxy-Authorization", basic_authorization(*credentials));
    say(as_bytes(request.serialize()));
  }

 private:
  std::size_t take(Bytes seen) override {
    const std::size_t taken = seen.size() - reader_.feed(seen).size();
    if (reader_.fault() != HttpReader::Fault::none) fail(EPROTO, "does not speak HTTP");
    return taken;
  }

  HttpReader::Next on_head(HttpHead& head) override {
    if (head.status < 200) return HttpReader::Next::body;
    if (head.status < 300) {
      succeed();
    } else if (head.status == 407) {
      fail(ECONNREFUSED, "wants other credentials (407)");
    } else {
      fail(head.status == 403 || head.status == 405 ? EACCES : ECONNREFUSED,
           fmt::format("refused the tunnel ({})", head.status));
    }
    return HttpReader::Next::stop;
  }

  HttpReader reader_{HttpReader::Side::responses, *this};
};

/// RFC 1928, with the passwords of RFC 1929.
class SocksHandshake final : public Handshake {
 public:
  SocksHandshake(Reactor& reactor, Connection connection, Permit permit, std::function<void(Connection)> done)
      : Handshake(reactor, std::move(connection), std::move(done)), permit_(std::move(permit)) {
    say(permit_.parent()->credentials ? Writer().u8(version).u8(2).u8(no_password).u8(password).take()
                                      : Writer().u8(version).u8(1).u8(no_password).take());
  }

 private:
  static constexpr std::uint8_t version = 5;
  enum Method : std::uint8_t { no_password = 0, password = 2 };
  enum AddressType : std::uint8_t { ipv4 = 1, name = 3, ipv6 = 4 };
  enum class Awaited { method, verdict_on_password, reply };

  /// A byte at a time, since only the reply itself says how long it is.
  std::size_t take(Bytes seen) override {
    for (std::size_t taken = 0; taken < seen.size();) {
      answer_.push_back(seen[taken++]);
      if (!is_whole()) continue;
      on_answer(std::exchange(answer_, {}));
      return taken;
    }
    return seen.size();
  }

  bool is_whole() const {
    if (answer_.size() == 2 && (awaited_ != Awaited::reply || answer_[1] != 0)) return true;
    if (answer_.size() < 5) return false;
    return answer_.size() == 6U + (answer_[3] == name ? answer_[4] + 1U : (answer_[3] == ipv6 ? 16U : 4U));
  }

  void on_answer(const ByteString& answer) {
    constexpr auto failures = spellings("", "it failed", "its rules forbid it", "the network is unreachable",
                                        "the host is unreachable", "the server refused");
    const std::uint8_t code = answer[1];
    const auto& credentials = permit_.parent()->credentials;
    if (awaited_ != Awaited::verdict_on_password && answer[0] != version)
      return fail(EPROTO, "does not speak SOCKS5");
    if (awaited_ == Awaited::reply) {
      if (code == 0) return succeed();
      return fail(ECONNREFUSED, fmt::format("refused the tunnel ({})", code < failures.size()
                                                                           ? std::string(failures.at(code))
                                                                           : std::to_string(code)));
    }
    if (awaited_ == Awaited::method && code == password && credentials) return send_password(*credentials);
    code == 0 ? send_request() : fail(ECONNREFUSED, "wants other credentials");
  }

  void send_password(std::string_view credentials) {
    const Bytes user = as_bytes(credentials.substr(0, credentials.find(':')));
    const Bytes secret = as_bytes(credentials.substr(std::min(user.size() + 1, credentials.size())));
    if (std::max(user.size(), secret.size()) > 255)
      return fail(EINVAL, "takes a user and a password of at most 255 bytes");
    say(Writer().u8(1).u8(user.size()).bytes(user).u8(secret.size()).bytes(secret).take());
    awaited_ = Awaited::verdict_on_password;
  }

  void send_request() {
    const policy::Host& host = permit_.destination().host;
    const std::vector<IpAddress>& resolved = permit_.flow().addresses;
    const bool gives_address =
        permit_.parent()->kind == control::ParentProxy::Kind::socks5 && !resolved.empty();
    constexpr std::uint8_t connect = 1;
    Writer request;
    request.u8(version).u8(connect).u8(0);
    if (const IpAddress* address = gives_address ? resolved.data() : host.address()) {
      request.u8(address->is_v4() ? ipv4 : ipv6).bytes(address->bytes());
    } else {
      request.u8(name).u8(host.name()->size()).bytes(as_bytes(*host.name()));
    }
    say(request.u16(permit_.destination().port).take());
    awaited_ = Awaited::reply;
  }

  Permit permit_;
  Awaited awaited_ = Awaited::method;
  ByteString answer_;
};

}  // namespace

Pending open_tunnel(Reactor& reactor, Connection connection, const Permit& permit,
                    std::function<void(Connection)> done) {
  if (permit.parent()->kind == control::ParentProxy::Kind::http)
    return std::make_unique<HttpHandshake>(reactor, std::move(connection), permit, std::move(done));
  return std::make_unique<SocksHandshake>(reactor, std::move(connection), permit, std::move(done));
}

}  // namespace pvisor::engine
