#include "pvisor/base/text.hpp"

#include <charconv>
#include <clocale>
#include <cwchar>
#include <cwctype>
#include <numeric>

#include <fmt/format.h>

namespace pvisor {
namespace {

bool changes_direction(wchar_t c) { return (c >= 0x202a && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069); }

/// The length of the character that `text` starts with if it is fit to print, else 0.
std::size_t printable_length(std::string_view text) {
  if (static_cast<unsigned char>(text[0]) < 0x80) return text[0] >= ' ' && text[0] <= '~' ? 1 : 0;
  static auto* const utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  auto* const previous = uselocale(utf8);
  wchar_t c = 0;
  std::mbstate_t state{};
  const std::size_t length = std::mbrtowc(&c, text.data(), text.size(), &state);
  const bool fit = length <= text.size() && std::iswprint(static_cast<wint_t>(c)) != 0;
  uselocale(previous);
  return fit && !changes_direction(c) ? length : 0;
}

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 0; i < to.size(); ++i) {
      const std::size_t best = std::min({row[i] + 1, row[i + 1] + 1, diagonal + (c == to[i] ? 0 : 1)});
      diagonal = std::exchange(row[i + 1], best);
    }
  }
  return row.back();
}

}  // namespace

std::string_view trim(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

std::string lowercase(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> pieces;
  std::size_t end = 0;
  for (std::size_t start = 0; (start = text.find_first_not_of(separators, end)) != std::string_view::npos;) {
    end = text.find_first_of(separators, start);
    pieces.push_back(text.substr(start, end - start));
  }
  return pieces;
}

std::optional<std::uint64_t> parse_number(std::string_view text, int base) {
  std::uint64_t value = 0;
  const char* const end = text.data() + text.size();
  const auto result = std::from_chars(text.data(), end, value, base);
  if (result.ec != std::errc() || result.ptr != end) return std::nullopt;
  return value;
}

std::optional<Quantity> split_quantity(std::string_view text) {
  text = trim(text);
  double amount = 0;
  const auto number =
      std::from_chars(text.data(), text.data() + text.size(), amount, std::chars_format::fixed);
  if (number.ec != std::errc()) return std::nullopt;
  return Quantity{amount, trim(text.substr(static_cast<std::size_t>(number.ptr - text.data())))};
}

std::string escape(std::string_view text, std::string_view special) {
  std::string escaped;
  for (const char c : text) escaped.append(contains(special, c) ? "\\" : "") += c;
  return escaped;
}

std::string printable(std::string_view text) {
  std::string safe;
  while (!text.empty()) {
    const std::size_t length = printable_length(text);
    if (length == 0) safe += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    safe += text.substr(0, length);
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return safe;
}

std::string shell_quote(std::string_view word) {
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || contains(std::string_view("%+,-./:=@_"), c);
  };
  if (!word.empty() && std::all_of(word.begin(), word.end(), plain)) return std::string(word);
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + "'";
}

std::string format_bytes(std::uint64_t bytes) {
  if (bytes < 1000) return fmt::format("{} B", bytes);
  constexpr std::string_view prefixes = "kMGTPE";
  double amount = static_cast<double>(bytes) / 1000;
  std::size_t prefix = 0;
  for (; amount >= 999.95; ++prefix) amount /= 1000;
  return fmt::format("{:.1f} {}B", amount, prefixes[prefix]);
}

std::string count_of(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string guess_for(std::string_view word, std::span<const std::string_view> candidates,
                      std::string_view before, std::string_view after) {
  const std::string lower = lowercase(word.substr(0, 64));
  const auto distance = [&](std::string_view candidate) -> std::size_t {
    const bool is_cut_or_jumbled =
        candidate.starts_with(lower) || std::ranges::is_permutation(lower, candidate);
    return lower.size() > 2 && is_cut_or_jumbled ? 1 : edit_distance(lower, candidate);
  };
  const std::string_view nearest = *std::ranges::min_element(candidates, {}, distance);
  const bool is_near = distance(nearest) <= (lower.size() > 4 ? 1 + lower.size() / 5 : 1);
  return is_near ? fmt::format("did you mean {}{}{}? ", before, nearest, after) : "";
}

std::vector<char*> c_strings(const Strings& words) {
  std::vector<char*> pointers;
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace pvisor
