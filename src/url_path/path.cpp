#include "pvisor/url_path/path.hpp"

#include "pvisor/base/error.hpp"
#include "pvisor/base/text.hpp"

namespace pvisor {
namespace {

using Segments = std::vector<std::string_view>;

std::optional<char> escape_at(std::string_view text, std::size_t at) {
  const auto value =
      text[at] == '%' && at + 2 < text.size() ? parse_number(text.substr(at + 1, 2), 16) : std::nullopt;
  return value ? std::optional(static_cast<char>(*value)) : std::nullopt;
}

std::string with_normal_escapes(std::string_view text) {
  std::string normal;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const auto escaped = escape_at(text, at);
    const auto c = static_cast<unsigned char>(escaped.value_or(text[at]));
    if (escaped || c <= ' ' || c > '~') {
      normal += fmt::format("%{:02X}", c);
    } else {
      normal += text[at];
    }
    at += escaped ? 2 : 0;
  }
  return normal;
}

/// With the empty ones.
Segments segments_of(std::string_view path) {
  Segments segments;
  for (std::size_t at = 0; at < path.size();) {
    const std::size_t end = std::min(path.find('/', at + 1), path.size());
    segments.push_back(path.substr(at + 1, end - at - 1));
    at = end;
  }
  return segments;
}

/// The usual match with one point to go back to, for characters and for segments alike.
template <typename Items, typename IsStar, typename Fits>
bool fits_with_stars(const Items& pattern, const Items& items, IsStar is_star, Fits fits) {
  std::size_t at = 0;
  std::optional<std::pair<std::size_t, std::size_t>> retry;
  for (std::size_t item = 0; item < items.size();) {
    if (at < pattern.size() && is_star(pattern[at])) {
      retry = {++at, item};
    } else if (at < pattern.size() && fits(pattern[at], items[item])) {
      ++at;
      ++item;
    } else if (retry) {
      at = retry->first;
      item = ++retry->second;
    } else {
      return false;
    }
  }
  return std::all_of(pattern.begin() + static_cast<std::ptrdiff_t>(at), pattern.end(), is_star);
}

bool segments_fit(const Segments& pattern, const Segments& path) {
  return fits_with_stars(
      pattern, path, [](std::string_view segment) { return segment == "**"; },
      [](std::string_view wanted, std::string_view segment) {
        return fits_with_stars(
            wanted, segment, [](char c) { return c == '*'; }, std::equal_to());
      });
}

Segments merged(Segments segments) {
  if (!segments.empty())
    segments.erase(std::remove(segments.begin(), segments.end() - 1, ""), segments.end() - 1);
  return segments;
}

std::string_view without_parameters(std::string_view segment) { return segment.substr(0, segment.find(';')); }

bool could_lead_elsewhere(std::string_view path) {
  return std::ranges::any_of(path, [](unsigned char c) { return c < ' ' || c == 0x7f || c == '\\'; }) ||
         std::ranges::any_of(segments_of(path), [](std::string_view segment) {
           const std::string_view name = trim(segment.substr(0, segment.find_first_of(";?#")));
           return name == "." || name == "..";
         });
}

}  // namespace

std::string percent_decode(std::string_view text) {
  std::string decoded;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const auto escaped = escape_at(text, at);
    decoded += escaped.value_or(text[at]);
    at += escaped ? 2 : 0;
  }
  return decoded;
}

std::optional<RequestPath> RequestPath::parse(std::string_view text) {
  if (!text.starts_with('/') || text.find_first_of("# ") != std::string_view::npos) return std::nullopt;
  for (std::size_t at = 0; (at = text.find('%', at)) != std::string_view::npos; ++at) {
    if (!escape_at(text, at)) return std::nullopt;
  }
  RequestPath path;
  path.raw_ = with_normal_escapes(text);
  path.decoded_ = percent_decode(text);
  // A proxy in front of a server may decode it once, and the server again.
  if (could_lead_elsewhere(path.decoded_) ||
      (contains(path.decoded_, '%') && could_lead_elsewhere(percent_decode(path.decoded_))))
    return std::nullopt;
  return path;
}

bool RequestPath::surely_fits(std::string_view pattern) const {
  const std::string decoded = percent_decode(pattern);
  const Segments path = segments_of(decoded_);
  return segments_fit(segments_of(pattern), segments_of(raw_)) && segments_fit(segments_of(decoded), path) &&
         segments_fit(merged(segments_of(decoded)), merged(path));
}

bool RequestPath::may_fit(std::string_view pattern) const {
  const std::string wanted = lowercase(percent_decode(pattern));
  const std::string raw = lowercase(raw_);
  // Express and Go's router split the path first, and then decode each segment.
  Strings decoded_apart;
  for (const std::string_view segment : segments_of(raw))
    decoded_apart.push_back(lowercase(percent_decode(segment)));
  const std::string once = lowercase(decoded_);
  const std::string twice = lowercase(percent_decode(decoded_));
  for (Segments path :
       {Segments(decoded_apart.begin(), decoded_apart.end()), segments_of(once), segments_of(twice)}) {
    if (segments_fit(segments_of(wanted), path)) return true;
    std::erase(path, "");
    if (segments_fit(split(wanted, "/"), path)) return true;
    std::ranges::transform(path, path.begin(), without_parameters);
    std::erase(path, "");
    if (segments_fit(split(wanted, "/"), path)) return true;
  }
  return false;
}

std::string normal_path_pattern(std::string_view text) {
  if (const std::size_t mark = text.find_first_of("?#"); mark != std::string_view::npos)
    throw failure("a rule does not look at the query")
        .with_remedy("end its path at {}", text.substr(0, mark));
  std::string pattern = with_normal_escapes(text);
  if (!RequestPath::parse(pattern))
    throw failure("no request may have the path '{}'", text)
        .with_remedy("leave out dot segments, backslashes and stray % signs");
  for (const std::string_view segment : segments_of(pattern)) {
    if (segment != "**" && segment.find("**") != std::string_view::npos)
      throw failure("** stands for whole segments, and '{}' has more", segment)
          .with_remedy("write * within a segment, or /**/ between two");
  }
  return pattern;
}

}  // namespace pvisor
