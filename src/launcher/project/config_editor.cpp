#include "pvisor/launcher/project/config_editor.hpp"

#include "pvisor/launcher/config/document.hpp"
#include "pvisor/launcher/config/links.hpp"
#include "pvisor/launcher/config/options.hpp"
#include "pvisor/tree/tree.hpp"

namespace pvisor::launcher {
namespace {

/// toml++ counts lines from 1, and columns in characters, from 1.
std::size_t offset_of(std::string_view text, toml::source_position position) {
  std::size_t at = text.starts_with("\xef\xbb\xbf") ? 3 : 0;
  for (unsigned line = 1; line < position.line; ++line) at = text.find('\n', at) + 1;
  const auto continues = [&] {
    return at < text.size() && (static_cast<unsigned char>(text[at]) & 0xc0U) == 0x80;
  };
  for (unsigned column = 1; column < position.column; ++column) {
    for (++at; continues();) ++at;
  }
  return at;
}

}  // namespace

std::string with_list_items(const Path& file, std::string text, std::string_view table, std::string_view key,
                            const Strings& items) {
  if (items.empty()) return text;
  const std::string line_end = text.find("\r\n") != std::string::npos ? "\r\n" : "\n";
  const std::string lines = line_end + join(items, line_end) + line_end;
  const std::string whole = fmt::format("{} = [{}]{}", key, lines, line_end);
  if (!text.empty() && !text.ends_with('\n')) text += line_end;
  const Document document(file, text);
  const toml::node* section = document.root().get(table);
  const toml::node* list = document.root()[table][key].node();
  std::size_t at =
      section != nullptr ? offset_of(text, (list != nullptr ? list : section)->source().begin) : 0;
  // A table that only [[table.key]] has named can still get a heading.
  if (section == nullptr || (list == nullptr && text.compare(at, 2, "[[") == 0))
    return text + fmt::format("{0}[{1}]{0}{2}", line_end, table, whole);
  if (at >= text.size() || text[at] != '[' || (list != nullptr && text.compare(at, 2, "[[") == 0))
    throw failure("{}: {}.{} is not written as a plain list in a table", file.native(), table, key)
        .with_remedy("add what `pvisor policy suggest` prints by hand");
  if (list == nullptr) return text.insert(text.find('\n', at) + 1, whole);
  const bool ends_line = text.compare(++at, line_end.size(), line_end) == 0;
  return text.insert(at, lines.substr(0, lines.size() - (ends_line ? line_end.size() : 0)));
}

void rewrite_config(const Path& file, const std::string& text) {
  refuse_planted_links(file);
  Settings unused;
  at_place("nothing was changed, since the result would be wrong", [&] { load_config(file, text, unused); });
  const Path real = std::filesystem::canonical(file);
  tree::put(tree::open_folder(real.parent_path()).get(), real.filename(), tree::stamp_of(real).mode, text);
}

}  // namespace pvisor::launcher
