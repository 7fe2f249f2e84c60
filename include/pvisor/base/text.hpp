#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace pvisor {

using Strings = std::vector<std::string>;

std::string_view trim(std::string_view text);
std::string lowercase(std::string_view text);  ///< ASCII only.
/// The pieces between any of `separators`, without the empty ones.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);
/// Digits and nothing else.
std::optional<std::uint64_t> parse_number(std::string_view text, int base = 10);

struct Quantity {
  double amount = 0;
  std::string_view unit;
};
/// A decimal number and whatever follows it, as in "1.5 GB".
std::optional<Quantity> split_quantity(std::string_view text);

/// With a backslash before each of `special`.
std::string escape(std::string_view text, std::string_view special);
/// Safe for a terminal: control characters, direction overrides and broken UTF-8 become \xNN.
std::string printable(std::string_view text);
/// One word for a POSIX shell.
std::string shell_quote(std::string_view word);
/// "1.5 MB"
std::string format_bytes(std::uint64_t bytes);

/// "1 change", "2 changes"
std::string count_of(std::uint64_t count, std::string_view noun);
/// "did you mean X? ", with the candidate that is nearest to `word` between `before` and `after`. Empty if
/// none is near.
std::string guess_for(std::string_view word, std::span<const std::string_view> candidates,
                      std::string_view before = "'", std::string_view after = "'");

/// A null-terminated array for exec. It points into `words`.
std::vector<char*> c_strings(const Strings& words);

template <typename Range>
std::string join(const Range& pieces, std::string_view separator) {
  std::string joined;
  bool first = true;
  for (const auto& piece : pieces) {
    if (!std::exchange(first, false)) joined += separator;
    joined += piece;
  }
  return joined;
}

template <typename Range, typename Value>
bool contains(const Range& range, const Value& value) {
  return std::find(std::begin(range), std::end(range), value) != std::end(range);
}

// An enumeration gets its spellings from a function `names_of(Enum)` beside it, which lists them in order.

template <typename Enum>
concept Named = requires(Enum value) {
  names_of(value);
};

template <Named Enum>
constexpr std::string_view name_of(Enum value) {
  return names_of(value).at(static_cast<std::size_t>(value));
}

template <Named Enum>
constexpr std::optional<Enum> from_name(std::string_view name) {
  const auto names = names_of(Enum{});
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (names[i] == name) return static_cast<Enum>(i);
  }
  return std::nullopt;
}

template <typename... Names>
constexpr auto spellings(Names... names) {
  return std::array{std::string_view(names)...};
}

}  // namespace pvisor
