#pragma once

#include <memory>

#include "pvisor/engine/tls/authority.hpp"
#include "pvisor/engine/tls/trust_store.hpp"
#include "pvisor/event/reactor.hpp"
#include "pvisor/stream/budget.hpp"
#include "pvisor/stream/stream.hpp"

struct ssl_st;

namespace pvisor::engine {

/// TLS on another stream. Reading and writing do the handshake too, unless it needs an answer to a hello.
class TlsStream final : public Stream {
 public:
  enum class Handshake { under_way, awaits_answer, done, failed };
  /// What a client has asked for.
  struct Hello {
    std::string server_name;
    Strings protocols;
  };

  /// As a client. Nothing that is written leaves before the server's certificate has been verified for
  /// `server`.
  TlsStream(Reactor& reactor, Budget& budget, std::unique_ptr<Stream> transport, TrustStore& trust,
            const policy::Host& server, const Strings& protocols = {});
  /// As a server. `transport` must outlive it.
  TlsStream(Reactor& reactor, Budget& budget, Stream& transport, Authority& authority);
  ~TlsStream() override;

  Handshake shake_hands();
  const Hello& hello() const { return hello_; }
  /// Lets a handshake that awaits it go on, with a certificate for `name`. `protocol` may be empty.
  void answer(const policy::Host& name, std::string protocol);
  /// The one that was agreed on, if any.
  std::string_view protocol() const;
  /// Whether the peer said so, by an alert.
  bool peer_refused_certificate() const { return peer_refused_certificate_; }

  Received read(std::size_t wanted) override;
  void consume(std::size_t size) override;
  Input input() const override { return held_ ? Input::open : end_; }
  std::size_t room() override;
  std::size_t write(const Received& data) override;
  void shut_down() override;
  std::size_t undelivered() override;
  void close(bool reset) override;

 private:
  struct Callbacks;

  void open(ssl_ctx_st* context);
  void decrypt(std::size_t wanted);
  void flush();
  bool would_block() const;
  void note_end();
  void note_failure();
  void follow_transport();
  void notify_soon();

  Reactor& reactor_;
  Budget& budget_;
  Budget::Charge charge_{budget_};
  std::unique_ptr<Stream> own_transport_;
  Stream& transport_;
  Authority* authority_ = nullptr;
  ssl_st* tls_ = nullptr;
  Hello hello_;
  std::optional<std::string> answer_;
  bool peer_refused_certificate_ = false;
  /// Records are gathered here, so that many go out in one write.
  ByteQueue unsent_;
  bool shuts_down_ = false;
  std::optional<Block> held_;
  Bytes unread_;  // In `held_`.
  bool may_hold_more_ = false;
  Input end_ = Input::open;
  Lifetime lifetime_;
};

}  // namespace pvisor::engine
