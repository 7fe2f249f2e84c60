#include "pvisor/wire/inspector.hpp"

#include "dialect.hpp"
#include "pvisor/base/text.hpp"

namespace pvisor::wire {
namespace {

/// Anything that a lenient server could take for an HTTP request counts as one: blank space, a word, blank
/// space, and "HTTP/" later on the line. So does "GET /path", after which some servers read fields. Redis's
/// "GET key" does not.
class Sniffer : public Dialect {
 public:
  Step from_client(Bytes data, const ClaimJudge& /*judge*/) override {
    if (line_.empty() && data[0] >= first_tls_record_type && data[0] <= last_tls_record_type) {
      return {Step::hand_over, make_tls_dialect(), {data.begin(), data.end()}};
    }
    for (std::size_t i = 0; i < data.size(); ++i) {
      const char c = static_cast<char>(data[i]);
      const bool blank = c == ' ' || (c >= '\t' && c <= '\r');
      if (line_.size() < Inspector::largest_head) line_ += c;
      if (part_ == Part::rest) {
        if (c == '\n') return end_of_line(data.subspan(i + 1));
        matched_ =
            (c | 0x20) == version_mark[matched_] ? matched_ + 1 : ((c | 0x20) == version_mark[0] ? 1 : 0);
        if (matched_ < version_mark.size()) continue;
        matched_ = 0;
        versioned_ = true;
      } else if (blank) {
        if (part_ == Part::method) part_ = Part::rest;
        if (part_ == Part::rest && c == '\n') return {Step::hand_over};
      } else if (c > ' ' && c <= '~' && !contains(std::string_view("\"(),/:;<=>?@[\\]{}"), c)) {
        part_ = Part::method;
      } else {
        return {Step::hand_over};
      }
    }
    return {};
  }

  std::size_t buffered() const override { return line_.size(); }

 private:
  static constexpr std::uint8_t first_tls_record_type = 20;
  static constexpr std::uint8_t last_tls_record_type = 24;
  static constexpr std::string_view version_mark = "http/";
  enum class Part { leading_space, method, rest };

  Step end_of_line(Bytes rest) {
    const bool whole = line_.size() < Inspector::largest_head;
    if (line_ == "PRI * HTTP/2.0\r\n")
      return {Step::hand_over, make_http2_dialect(), {rest.begin(), rest.end()}};
    if (versioned_ && whole) {
      return {Step::hand_over, make_http1_dialect(), Writer().bytes(as_bytes(line_)).bytes(rest).take()};
    }
    const auto words = split(line_, " \t\r\n\v\f");
    const bool simple_get = words.empty() || words[0] == "GET";
    const bool for_resource =
        words.size() > 1 && (words[1].starts_with('/') || words[1].find("://") != std::string_view::npos);
    return {versioned_ || (simple_get && (for_resource || !whole)) ? Step::refuse : Step::hand_over};
  }

  std::string line_;
  Part part_ = Part::leading_space;
  std::size_t matched_ = 0;
  bool versioned_ = false;
};

}  // namespace

std::unique_ptr<Dialect> make_sniffer() { return std::make_unique<Sniffer>(); }

bool judge_authority(std::string_view authority, bool tunnel, const ClaimJudge& judge) {
  const std::size_t colon = authority.rfind(':');
  const bool has_port = colon != std::string_view::npos && !authority.ends_with(']');
  Claim claim{.host = authority.substr(0, has_port ? colon : authority.size())};
  const std::string_view digits = has_port ? authority.substr(colon + 1) : "";
  const auto port = digits.empty() ? 0 : parse_number(digits);
  if (!port || *port > 0xffff) return false;
  if (tunnel) claim.tunnel_port = static_cast<std::uint16_t>(*port);
  if (claim.host.starts_with('[') && claim.host.ends_with(']')) {
    claim.host = claim.host.substr(1, claim.host.size() - 2);
  }
  return judge(claim);
}

bool judge_target(std::string_view target, const ClaimJudge& judge) {
  if (target.starts_with('/') || target == "*") return true;
  const std::size_t scheme_end = target.find(':');
  if (scheme_end == std::string_view::npos || target.substr(scheme_end, 3) != "://") return false;
  // No user information is skipped: servers disagree on where it ends, so an "@" makes the name invalid.
  const std::string_view rest = target.substr(scheme_end + 3);
  return judge_authority(rest.substr(0, rest.find('/')), false, judge);
}

Inspector::Inspector(ClaimJudge judge) : judge_(std::move(judge)), dialect_(make_sniffer()) {}
Inspector::~Inspector() = default;

bool Inspector::from_client(Bytes data) {
  ByteString replay;
  while (dialect_ && !data.empty()) {
    Dialect::Step step = dialect_->from_client(data, judge_);
    if (step.kind != Dialect::Step::hand_over) return step.kind == Dialect::Step::proceed;
    dialect_ = std::move(step.next);
    replay = std::move(step.replay);
    data = replay;
  }
  return true;
}

void Inspector::from_server(Bytes data) {
  if (!dialect_) return;
  Dialect::Step step = dialect_->from_server(data);
  if (step.kind == Dialect::Step::hand_over) dialect_ = std::move(step.next);
}

std::size_t Inspector::buffered() const { return dialect_ ? dialect_->buffered() : 0; }

}  // namespace pvisor::wire
