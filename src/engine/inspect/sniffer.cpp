#include "name_reader.hpp"
#include "pvisor/base/text.hpp"

namespace pvisor::engine {
namespace {

/// Anything that a lenient server could take for an HTTP request counts as one: a line with a method, a
/// target, and a later word that begins with "HTTP/". So does "GET /path", after which some servers read
/// fields. Redis's "GET key" does not.
class Sniffer : public NameReader {
 public:
  Step from_client(Bytes data, const ClaimJudge& /*judge*/) override {
    if (line_.empty() && data[0] >= first_tls_record_type && data[0] <= last_tls_record_type) {
      return {Step::hand_over, make_tls_name_reader(), {data.begin(), data.end()}};
    }
    for (std::size_t i = 0; i < data.size(); ++i) {
      const char c = static_cast<char>(data[i]);
      const bool blank = c == ' ' || (c >= '\t' && c <= '\r');
      if (line_.size() < largest_head) line_ += c;
      if (part_ == Part::rest) {
        if (c == '\n') return end_of_line(data.subspan(i + 1));
        if (match_version(c, blank)) versioned_ = true;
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
  static constexpr std::size_t no_match = SIZE_MAX;
  enum class Part { leading_space, method, rest };

  /// Whether `c` completes an "HTTP/" that begins a word after the target.
  bool match_version(char c, bool blank) {
    if (blank) {
      matched_ = has_target_ ? 0 : no_match;
      return false;
    }
    has_target_ = true;
    const char lower = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
    matched_ = matched_ < version_mark.size() && lower == version_mark[matched_] ? matched_ + 1 : no_match;
    return matched_ == version_mark.size();
  }

  Step end_of_line(Bytes rest) {
    const bool whole = line_.size() < largest_head;
    if (line_ == "PRI * HTTP/2.0\r\n")
      return {Step::hand_over, make_http2_name_reader(), {rest.begin(), rest.end()}};
    if (versioned_ && whole) {
      return {Step::hand_over, make_http1_name_reader(), Writer().bytes(as_bytes(line_)).bytes(rest).take()};
    }
    const auto words = split(line_, " \t\r\n\v\f");
    const bool simple_get = words.empty() || words[0] == "GET";
    const bool for_resource =
        words.size() > 1 && (words[1].starts_with('/') || words[1].find("://") != std::string_view::npos);
    return {versioned_ || (simple_get && (for_resource || !whole)) ? Step::refuse : Step::hand_over};
  }

  std::string line_;
  Part part_ = Part::leading_space;
  std::size_t matched_ = no_match;  // How much of the word so far is the version's mark.
  bool has_target_ = false;
  bool versioned_ = false;
};

}  // namespace

std::unique_ptr<NameReader> make_sniffer() { return std::make_unique<Sniffer>(); }

}  // namespace pvisor::engine
