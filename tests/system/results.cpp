#include "results.hpp"

#include "pvisor/base/text.hpp"

namespace pvisor {

Results::Results(const world::Outcome& outcome) : whole_(outcome.out) {
  constexpr std::string_view marker = "@@ ";
  constexpr std::string_view equals = " = ";
  if (!outcome.err.empty()) errors_.emplace(__FILE__, __LINE__, "standard error:\n" + outcome.err);
  std::string unlabelled;
  std::string* current = &unlabelled;
  for (std::string_view rest = whole_; !rest.empty();) {
    std::string_view line = rest.substr(0, std::min(rest.find('\n'), rest.size() - 1) + 1);
    rest.remove_prefix(line.size());
    if (line.starts_with(marker)) {
      line.remove_prefix(marker.size());
      const std::size_t end = line.find(equals);
      const auto [entry, is_new] = by_label_.try_emplace(std::string(trim(line.substr(0, end))));
      EXPECT_TRUE(is_new) << "the label '" << entry->first << "' was printed twice";
      current = &entry->second;
      line = end == std::string_view::npos ? std::string_view() : line.substr(end + equals.size());
    }
    *current += line;
  }
  EXPECT_EQ(unlabelled, "") << "printed before the first label";
}

std::string Results::operator[](const std::string& label) const {
  const auto found = by_label_.find(label);
  if (found != by_label_.end()) return found->second;
  ADD_FAILURE() << "the script never printed the label '" << label << "', only:\n" << whole_;
  return {};
}

std::vector<std::string> lines_of(const std::string& text) {
  const auto lines = split(text, "\n");
  return {lines.begin(), lines.end()};
}

testing::Matcher<const std::string&> HasLines(std::size_t count,
                                              const testing::Matcher<const std::string&>& line) {
  return testing::ResultOf("list of lines", lines_of, testing::Contains(line).Times(count));
}

}  // namespace pvisor
