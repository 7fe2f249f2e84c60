#include "pvisor/launcher/cli/output.hpp"

#include <unistd.h>

#include <ctime>

#include "pvisor/base/error.hpp"
#include "pvisor/os/places.hpp"

namespace pvisor::launcher {

std::string render(const Table& table) {
  constexpr std::size_t widest = 48;  // One long cell must not push every row aside.
  std::vector<std::size_t> widths;
  for (const Strings& row : table) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i + 1 < row.size(); ++i)
      widths[i] = std::max(widths[i], std::min(row[i].size(), widest));
  }
  std::string text;
  for (const Strings& row : table) {
    for (std::size_t i = 0; i < row.size(); ++i) text += fmt::format("{:{}}  ", printable(row[i]), widths[i]);
    text.erase(text.find_last_not_of(' ') + 1) += '\n';
  }
  return text;
}

std::string paint(std::string_view text, Colour colour, int stream) {
  const bool wanted =
      isatty(stream) == 1 && !places::variable("NO_COLOR") && places::variable("TERM") != "dumb";
  return wanted ? fmt::format("\x1b[{}m{}\x1b[0m", static_cast<int>(colour), text) : std::string(text);
}

std::string format_time(std::int64_t unix_ms) {
  const std::time_t seconds = unix_ms / 1000;
  std::tm local{};
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%F %T", localtime_r(&seconds, &local))};
}

std::string format_command(const Strings& command) {
  Strings words;
  for (const std::string& word : command) words.push_back(shell_quote(word));
  return join(words, " ");
}

std::string format_event(const record::Event& event) {
  using Outcome = record::Event::Outcome;
  std::string description = printable(event.describe());
  if (event.verdict != Outcome::allowed)
    description = paint(description, event.verdict == Outcome::denied ? Colour::red : Colour::yellow);
  const std::string time = format_time(event.time_unix_ms);
  return fmt::format("{} {}\n", time.substr(time.find(' ') + 1), description);
}

}  // namespace pvisor::launcher
