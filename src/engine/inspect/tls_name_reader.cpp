#include <algorithm>

#include "name_reader.hpp"

namespace pvisor::engine {
namespace {

constexpr std::uint8_t handshake_record = 22;
constexpr std::uint8_t client_hello = 1;
constexpr std::uint16_t server_name_extension = 0;

/// Whether a handshake message, of which this is the start, is a ClientHello of some version of TLS. Binary
/// protocols now and then begin like a TLS record, and almost never get this far.
bool looks_like_hello(Bytes message) {
  return message.size() > 4 && message[0] == client_hello && message[4] >= 3;
}

enum class Hello { allowed, denied, malformed };

/// Judges every name in every SNI extension, because servers differ on which one counts.
Hello judge_hello(Bytes body, const ClaimJudge& judge) {
  Reader hello(body);
  hello.take(2 + 32);       // Version and random.
  hello.take(hello.u8());   // Session.
  hello.take(hello.u16());  // Cipher suites.
  hello.take(hello.u8());   // Compression methods.
  if (hello.empty()) return hello.ok() ? Hello::allowed : Hello::malformed;
  Reader extensions(hello.take(hello.u16()));
  while (!extensions.empty()) {
    const std::uint16_t type = extensions.u16();
    Reader extension(extensions.take(extensions.u16()));
    if (type != server_name_extension) continue;
    Reader names(extension.take(extension.u16()));
    while (!names.empty()) {
      names.take(1);  // Only one kind of name was ever defined.
      const Bytes name = names.take(names.u16());
      if (!names.ok()) return Hello::malformed;
      if (!judge({.host = as_text(name)})) return Hello::denied;
    }
    if (!extension.ok() || !extension.empty()) return Hello::malformed;
  }
  return extensions.ok() && hello.ok() && hello.empty() ? Hello::allowed : Hello::malformed;
}

/// Follows the client's records for as long as a hello could still come: a server may ask for a second one,
/// which may follow early data. Any other handshake message in the clear means that the hellos are over.
class TlsNameReader : public NameReader {
 public:
  Step from_client(Bytes data, const ClaimJudge& judge) override {
    Reader reader(data);
    while (!reader.empty()) {
      if (record_left_ == 0) {
        header_[header_size_++] = reader.u8();
        if (header_size_ < header_.size()) continue;
        header_size_ = 0;
        const bool is_record = header_[0] >= 20 && header_[0] <= 24 && header_[1] < 16;
        if (!is_record && handshake_.empty()) return {Step::hand_over};
        if (!is_record && looks_like_hello(handshake_.front())) return {Step::refuse};
        // Otherwise it is too soon to tell, and a lenient server would skip this record.
        record_left_ = Reader(Bytes(header_).last(2)).u16();
        continue;
      }
      const Bytes piece = reader.take(std::min(record_left_, reader.rest().size()));
      record_left_ -= piece.size();
      if (header_[0] != handshake_record) continue;
      handshake_.append(piece);
      if (const Step::Kind kind = read_handshake(judge); kind != Step::proceed) return {kind};
    }
    return {};
  }

  std::size_t buffered() const override { return handshake_.capacity(); }
  bool has_met_nameless() const override { return has_met_nameless_; }

 private:
  Step::Kind read_handshake(const ClaimJudge& judge) {
    while (!handshake_.empty()) {
      Reader message(handshake_.front());
      const std::uint8_t type = message.u8();
      const std::size_t size = message.u24();
      // OpenSSL skips an empty HelloRequest, and no server reads a hello of several times our limit.
      const bool skipped = type == 0 && size == 0;
      if (!skipped && (type != client_hello || size > 4 * largest_head)) return Step::hand_over;
      const Bytes body = message.take(size);
      if (!message.ok() && handshake_.size() <= largest_head + 4) return Step::proceed;
      Hello hello = Hello::malformed;
      bool has_name = false;
      const auto judge_name = [&](const Claim& claim) {
        has_name = true;
        return judge(claim);
      };
      if (message.ok()) hello = skipped ? Hello::allowed : judge_hello(body, judge_name);
      has_met_nameless_ |= !skipped && !has_name;
      if (hello == Hello::malformed && !looks_like_hello(handshake_.front())) return Step::hand_over;
      if (hello != Hello::allowed) return Step::refuse;
      handshake_.consume(4 + size);
    }
    handshake_.clear();
    return Step::proceed;
  }

  std::array<std::uint8_t, 5> header_{};
  std::size_t header_size_ = 0;
  std::size_t record_left_ = 0;
  ByteQueue handshake_;
  bool has_met_nameless_ = false;
};

}  // namespace

std::unique_ptr<NameReader> make_tls_name_reader() { return std::make_unique<TlsNameReader>(); }

}  // namespace pvisor::engine
