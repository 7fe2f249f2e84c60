#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

/// Servers differ in how they read a path. A request is forwarded unchanged, so it must pass in every
/// reading.
namespace pvisor {

/// The path of a request, without its query.
class RequestPath {
 public:
  /// Nothing if servers could disagree on which resource it names: it has a dot segment in any spelling, a
  /// backslash, a control character or a broken escape.
  static std::optional<RequestPath> parse(std::string_view text);

  /// Whether it fits as it is written, decoded, and with doubled slashes merged.
  bool surely_fits(std::string_view pattern) const;
  /// Whether any server could take it to fit: also in another letter case, with a slash at its end, or with
  /// `;parameters`.
  bool may_fit(std::string_view pattern) const;

 private:
  std::string raw_;
  std::string decoded_;
};

/// With every escape in capitals, and what a URL can't hold escaped. Throws unless it is a path in which `**`
/// is always a whole segment.
std::string normal_path_pattern(std::string_view text);
/// A broken escape stays as it is.
std::string percent_decode(std::string_view text);

}  // namespace pvisor
