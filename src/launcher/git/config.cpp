#include "pvisor/launcher/git/config.hpp"

#include "pvisor/base/text.hpp"

namespace pvisor::launcher::git {
namespace {

bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\r'; }
bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
bool is_in_name(char c) { return is_letter(c) || (c >= '0' && c <= '9') || c == '-'; }

class ConfigParser {
 public:
  explicit ConfigParser(std::string_view text) : text_(text), at_(text.starts_with("\xef\xbb\xbf") ? 3 : 0) {}

  std::vector<ConfigEntry> parse() {
    while (at_ < text_.size()) {
      const std::size_t begin = at_;
      // git ends a key at a NUL, which would make `[core "editor\0"]` the key core.editor.
      if (read_item() && !contains(text_.substr(begin, at_ - begin), '\0')) continue;
      if (!entries_.empty() && entries_.back().begin == begin) entries_.pop_back();
      const std::string rest(text_.substr(begin));
      entries_.push_back({"", rest, begin, text_.size(), header_ + '\n' + rest});
      break;
    }
    return std::move(entries_);
  }

 private:
  /// The end of the text reads as the end of a line, and so does CR LF.
  char next() {
    if (text_.substr(at_).starts_with("\r\n")) ++at_;
    return at_ < text_.size() ? text_[at_++] : '\n';
  }

  bool read_item() {
    const std::size_t begin = at_;
    char c = next();
    while (is_blank(c)) c = next();
    if (c == '#' || c == ';') {
      while (c != '\n') c = next();
    }
    if (c == '\n') return true;
    if (c == '[') return read_header(at_ - 1);
    if (!is_letter(c)) return false;
    std::string name;
    for (; is_in_name(c); c = next()) name += c;
    while (c == ' ' || c == '\t') c = next();
    const auto value =
        c == '\n' ? std::optional<std::string>("true") : (c == '=' ? read_value() : std::nullopt);
    if (!value) return false;
    entries_.push_back({section_ + '.' + lowercase(name), *value, begin, at_,
                        header_ + '\n' + std::string(text_.substr(begin, at_ - begin))});
    if (!entries_.back().text.ends_with('\n')) entries_.back().text += '\n';
    return true;
  }

  bool read_header(std::size_t begin) {
    constexpr std::size_t longest = 4096;  // Each entry below it has a copy.
    std::string name;
    char c = next();
    for (; is_in_name(c) || c == '.'; c = next()) name += c;
    section_ = lowercase(name);
    if (is_blank(c)) {
      while (is_blank(c)) c = next();
      if (c != '"') return false;
      section_ += '.';
      for (c = next(); c != '"'; c = next()) {
        if (c == '\\') c = next();
        if (c == '\n') return false;
        section_ += c;
      }
      c = next();
    }
    header_ = text_.substr(begin, at_ - begin);
    return c == ']' && !section_.empty() && header_.size() <= longest;
  }

  std::optional<std::string> read_value() {
    std::string value;
    std::string blanks;  // They count only if more follows.
    bool quoted = false;
    bool in_comment = false;
    for (char c = next(); c != '\n'; c = next()) {
      in_comment |= !quoted && (c == '#' || c == ';');
      if (in_comment) continue;
      if (is_blank(c) && !quoted) {
        if (!value.empty()) blanks += c;
        continue;
      }
      value += std::exchange(blanks, {});
      if (c == '"') {
        quoted = !quoted;
      } else if (c != '\\') {
        value += c;
      } else if (c = next(); c != '\n') {
        const std::size_t escape = std::string_view("tbn\\\"").find(c);
        if (escape == std::string_view::npos) return std::nullopt;
        value += "\t\b\n\\\""[escape];
      }
    }
    return quoted ? std::nullopt : std::optional(value);
  }

  std::string_view text_;
  std::size_t at_;
  std::string header_;
  std::string section_;
  std::vector<ConfigEntry> entries_;
};

}  // namespace

std::vector<ConfigEntry> parse_config(std::string_view text) { return ConfigParser(text).parse(); }

std::vector<ConfigEntry> read_config(const Path& file) {
  return parse_config(read_small_file(file, largest_config));
}

Path target_of(const Path& file, std::string_view content) {
  if (constexpr std::string_view prefix = "gitdir: ";
      file.filename() == ".git" && content.starts_with(prefix))
    content.remove_prefix(prefix.size());
  content = content.substr(0, content.find('\0'));
  std::error_code unknown;
  const Path target = std::filesystem::weakly_canonical(
      file.parent_path() / content.substr(0, content.find_last_not_of("\r\n") + 1), unknown);
  return target.has_filename() ? target : target.parent_path();
}

}  // namespace pvisor::launcher::git
