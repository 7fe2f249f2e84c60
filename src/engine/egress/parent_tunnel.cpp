#include "parent_tunnel.hpp"

#include <sys/socket.h>

#include "pvisor/base/error.hpp"
#include "pvisor/engine/message/http_reader.hpp"

namespace pvisor::engine {
namespace {

class Tunnel final : public Operation, HttpReader::Handler {
 public:
  Tunnel(Reactor& reactor, Connection connection, std::string request, std::function<void(Connection)> done)
      : connection_(std::move(connection)), done_(std::move(done)), deadline_(reactor) {
    // A new socket has room for a request, and if it fails the read will say so.
    send(connection_.socket.fd(), request.data(), request.size(), MSG_NOSIGNAL);
    connection_.socket.when_readable([this] { read(); });
    deadline_.start(std::chrono::minutes(2), [this] { give_up(ETIMEDOUT, "did not answer"); });
  }

 private:
  HttpReader::Next on_head(HttpHead& head) override {
    if (head.status < 200) return HttpReader::Next::body;
    status_ = head.status;
    return HttpReader::Next::stop;
  }

  /// Peeks first: what follows the head is the server's, and stays in the socket.
  void read() {
    std::array<std::uint8_t, 4096> buffer{};
    const ssize_t size = recv(connection_.socket.fd(), buffer.data(), buffer.size(), MSG_PEEK);
    if (size == 0 || (size < 0 && errno != EAGAIN)) return give_up(ECONNREFUSED, "hung up");
    if (size > 0) {
      const Bytes seen = Bytes(buffer).first(static_cast<std::size_t>(size));
      recv(connection_.socket.fd(), buffer.data(), seen.size() - reader_.feed(seen).size(), 0);
    }
    if (reader_.fault() != HttpReader::Fault::none) return give_up(EPROTO, "does not speak HTTP");
    if (status_ == 0) return connection_.socket.when_readable([this] { read(); });
    if (status_ == 407) return give_up(ECONNREFUSED, "wants other credentials (407)");
    if (status_ / 100 != 2) return give_up(ECONNREFUSED, fmt::format("refused the tunnel ({})", status_));
    finish();
  }

  void give_up(int error_number, std::string_view why) {
    connection_ = {{}, connection_.endpoint, error_number, fmt::format("the parent proxy {}", why)};
    finish();
  }

  void finish() {
    deadline_.cancel();
    std::exchange(done_, nullptr)(std::move(connection_));
  }

  Connection connection_;
  std::function<void(Connection)> done_;
  HttpReader reader_{HttpReader::Side::responses, *this};
  unsigned status_ = 0;
  Timer deadline_;
};

}  // namespace

Pending open_tunnel(Reactor& reactor, Connection connection, const control::ParentProxy& parent,
                    const policy::Destination& destination, std::function<void(Connection)> done) {
  HttpHead request{.method = "CONNECT", .target = destination.to_string()};
  request.set("Host", request.target);
  if (!parent.authorization.empty()) request.set("Proxy-Authorization", parent.authorization);
  return std::make_unique<Tunnel>(reactor, std::move(connection), request.serialize(), std::move(done));
}

}  // namespace pvisor::engine
