#include "patch.hpp"

#include <git2.h>
#include <unistd.h>

#include "pvisor/base/error.hpp"
#include "pvisor/launcher/held/apply.hpp"
#include "pvisor/os/console.hpp"

namespace pvisor::launcher {
namespace {

using held::Change;
using Kind = Change::Kind;

constexpr std::int64_t largest_in_patch = 128 << 20;

/// As a C string, if it has more than plain characters.
std::string quoted_path(const std::string& path) {
  std::string text;
  for (const char c : path) {
    if (c == '"' || c == '\\') text += '\\';
    text += c < ' ' || c > '~' ? fmt::format("\\{:03o}", static_cast<unsigned char>(c)) : std::string(1, c);
  }
  return text == path ? path : '"' + text + '"';
}

struct Version {
  std::uint32_t mode = 0;  ///< 0 if there is no file.
  std::string content;

  const char* git_mode() const {
    return S_ISLNK(mode) ? "120000" : ((mode & S_IXUSR) != 0 ? "100755" : "100644");
  }
  std::string id() const {
    git_oid hash{};
    if (mode != 0) git_odb_hash(&hash, content.data(), content.size(), GIT_OBJECT_BLOB);
    return git_oid_tostr_s(&hash);
  }
};

/// The hunks, or the binary patch, without libgit2's header.
std::string body_of(const Version& old, const Version& now, bool with_binary) {
  git_diff_options options;
  git_diff_options_init(&options, GIT_DIFF_OPTIONS_VERSION);
  options.flags = with_binary ? GIT_DIFF_SHOW_BINARY : GIT_DIFF_NORMAL;
  git_patch* patch = nullptr;
  git_buf buffer{};
  const bool made = git_patch_from_buffers(&patch, old.content.data(), old.content.size(), "file",
                                           now.content.data(), now.content.size(), "file", &options) == 0 &&
                    git_patch_to_buf(&buffer, patch) == 0;
  const std::string text(buffer.ptr != nullptr ? buffer.ptr : "", buffer.size);
  git_buf_dispose(&buffer);
  git_patch_free(patch);
  if (!made) fail("cannot compare it: {}", git_error_last()->message);
  if (text.find("\nBinary files") < text.find("\n@@ -")) return "Binary files differ\n";
  const std::size_t start = std::min(text.find("\n@@ -"), text.find("\nGIT binary patch"));
  return start == std::string::npos ? "" : text.substr(start + 1);
}

std::string patch_of(const std::string& path, const Version& old, const Version& now, bool with_binary) {
  const std::string a = quoted_path("a/" + path);
  const std::string b = quoted_path("b/" + path);
  const bool keeps_mode =
      old.mode != 0 && now.mode != 0 && std::string_view(old.git_mode()) == now.git_mode();
  if (keeps_mode && old.content == now.content) return {};
  std::string text = fmt::format("diff --git {} {}\n", a, b);
  if (old.mode == 0) text += fmt::format("new file mode {}\n", now.git_mode());
  if (now.mode == 0) text += fmt::format("deleted file mode {}\n", old.git_mode());
  if (old.mode != 0 && now.mode != 0 && !keeps_mode)
    text += fmt::format("old mode {}\nnew mode {}\n", old.git_mode(), now.git_mode());
  if (old.id() == now.id()) return text;
  text += fmt::format("index {}..{}{}{}\n", old.id(), now.id(), keeps_mode ? " " : "",
                      keeps_mode ? now.git_mode() : "");
  const std::string body = body_of(old, now, with_binary);
  const char* const name_end = contains(path, ' ') ? "\t" : "";
  if (body.starts_with("@@"))
    text += fmt::format("--- {}\n+++ {}\n", old.mode != 0 ? a + name_end : "/dev/null",
                        now.mode != 0 ? b + name_end : "/dev/null");
  return text + body;
}

/// Nothing if it is too large.
std::optional<Version> version_at(const std::string& path, std::uint32_t type) {
  const Fd folder = tree::open_folder(tree::parent_of(path));
  const tree::Stamp stamp = tree::stamp_of(folder.get(), tree::name_in(path));
  if (stamp.type() != type) return Version();
  if (stamp.size > largest_in_patch) return std::nullopt;
  return Version{stamp.mode, tree::content_of(folder.get(), tree::name_in(path))};
}

std::string describe(const held::Changes& changes, const Change& change, held::Standing standing,
                     bool with_binary) {
  const std::string path = Path(change.path).lexically_relative(changes.project);
  std::string text;
  const auto note = [&](std::string_view what) {
    text += fmt::format("# {}: {}\n", quoted_path(path), what);
  };
  if (standing != held::Standing::ready) note(explain(standing));
  if (change.runs_later) note("runs later, so it is applied only by name");
  const std::uint32_t type = change.mode & S_IFMT;
  if (type == S_IFDIR || type == S_IFIFO) {
    note(fmt::format("{} {}, mode {:o}", type == S_IFDIR ? "folder" : "FIFO", name_of(change.kind),
                     change.mode & 01777));
    return text;
  }
  const auto old = version_at(change.path, type);
  const auto now = change.kind == Kind::removed ? Version() : version_at(changes.source_of(change), type);
  if (!old || !now) {
    note(fmt::format("{}, and too large to show", name_of(change.kind)));
    return text;
  }
  if (change.kind == Kind::modified && ((old->mode ^ change.mode) & 0777) != 0)
    note(fmt::format("mode {:o}", change.mode & 0777));
  return text + patch_of(path, *old, *now, with_binary);
}

std::string for_terminal(std::string_view text) {
  std::string safe;
  for (std::size_t end = 0; !text.empty(); text.remove_prefix(end + 1)) {
    end = text.find_first_of("\t\n");
    safe += printable(text.substr(0, end)) + text[end];
  }
  return safe;
}

}  // namespace

void print_patch(const held::Changes& changes, const std::vector<const Change*>& chosen) {
  git_libgit2_init();
  const bool is_terminal = isatty(STDOUT_FILENO) == 1;
  const std::vector<held::Standing> standings = held::examine(changes, chosen);
  const std::vector<const Change*> named = held::worth_naming(chosen);
  for (std::size_t i = 0; i < chosen.size(); ++i) {
    if (standings[i] == held::Standing::applied || !std::ranges::binary_search(named, chosen[i])) continue;
    const std::string text =
        at_place(chosen[i]->path, [&] { return describe(changes, *chosen[i], standings[i], !is_terminal); });
    print(is_terminal ? for_terminal(text) : text);
  }
}

}  // namespace pvisor::launcher
