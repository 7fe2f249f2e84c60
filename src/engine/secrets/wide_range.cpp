#include "wide_range.hpp"

#include <fmt/format.h>

#include "pvisor/base/text.hpp"

namespace pvisor::engine {
namespace {

std::optional<std::uint64_t> parse_offset(std::string_view text) {
  const auto offset = parse_number(text);
  return offset && *offset < INT64_MAX ? offset : std::nullopt;
}

}  // namespace

std::optional<WideRange> WideRange::widen(HttpHead& request, std::uint64_t margin) {
  const std::string asked = lowercase(request.field("Range").value_or(""));
  for (const char* name : {"Range", "Request-Range", "X-Ms-Range"}) request.remove(name);
  const std::size_t dash = asked.find('-');
  if (!asked.starts_with("bytes=") || dash == std::string::npos) return std::nullopt;
  WideRange range;
  range.margin_ = margin;
  range.first_ = parse_offset(asked.substr(6, dash - 6));
  range.last_ = parse_offset(asked.substr(dash + 1));
  const bool is_plain =
      range.first_ ? dash + 1 == asked.size() || range.last_ >= range.first_ : dash == 6 && range.last_;
  if (!is_plain) return std::nullopt;
  request.set("Range",
              fmt::format("bytes={}-{}",
                          range.first_ ? std::to_string(*range.first_ - std::min(*range.first_, margin)) : "",
                          range.last_ ? std::to_string(*range.last_ + margin) : ""));
  return range;
}

bool WideRange::narrow(HttpHead& response) {
  const std::string given(response.field("Content-Range").value_or(""));
  const auto words = split(given, " -/");
  if (words.size() != 4) return false;
  const auto start = parse_offset(words[1]);
  const auto end = parse_offset(words[2]);
  const auto size = parse_offset(words[3]);
  if (!start || !end || !size || *start > *end || *end >= *size) return false;
  const std::uint64_t first = first_ ? *first_ : *size - std::min(*size, last_.value_or(0));
  std::uint64_t last = std::min(first_ ? last_.value_or(*end) : *end, *end);
  if (*end + 1 < *size) last = std::min(last, *end - std::min(*end, margin_));
  if (first >= *size) {
    response.status = 416;
    response.reason = "Range Not Satisfiable";
    response.set("Content-Range", fmt::format("bytes */{}", *size));
    to_pass_ = 0;
  } else {
    if (*start > first - std::min(first, margin_) || first > last) return false;
    response.set("Content-Range", fmt::format("bytes {}-{}/{}", first, last, *size));
    to_skip_ = first - *start;
    to_pass_ = last - first + 1;
  }
  response.length = to_pass_;
  response.set("Content-Length", std::to_string(to_pass_));
  return true;
}

void WideRange::trim(BodyPiece& piece) {
  const std::size_t skipped = std::min<std::uint64_t>(to_skip_, piece.text().size());
  piece.keep(skipped, std::min<std::uint64_t>(to_pass_, piece.text().size() - skipped));
  to_skip_ -= skipped;
  to_pass_ -= piece.text().size();
}

}  // namespace pvisor::engine
