#include "pvisor/launcher/project/trust.hpp"

#include "pvisor/base/json.hpp"
#include "pvisor/launcher/config/document.hpp"
#include "pvisor/launcher/config/layers.hpp"
#include "pvisor/launcher/config/links.hpp"
#include "pvisor/launcher/config/options.hpp"
#include "pvisor/os/console.hpp"
#include "pvisor/os/places.hpp"
#include "pvisor/record/store.hpp"
#include "pvisor/tree/tree.hpp"

namespace pvisor::launcher {
namespace {

constexpr int trust_version = 1;

Path trust_file() { return places::runs() / ".trust.json"; }

bool could_write(const record::Files& files, const std::string& path) {
  const auto longest = [&](const Strings& places) {
    std::size_t size = 0;
    for (const std::string& place : places) size = std::max(size, is_within(path, place) ? place.size() : 0);
    return size;
  };
  const std::size_t writable =
      std::max<std::size_t>(longest(files.writable), files.mode == record::FileMode::open ? 1 : 0);
  return writable > std::max({longest(files.held), longest(files.cached), longest(files.read_only),
                              longest(files.hidden), longest(files.scratch)}) &&
         longest(files.watched) == 0;
}

/// The nearest comes first.
std::vector<Path> project_configs(const Path& workspace) {
  std::vector<Path> files;
  for (const Path& folder : workspace_folders(workspace)) {
    if (std::error_code none; std::filesystem::is_regular_file(folder / "pvisor.toml", none))
      files.push_back(folder / "pvisor.toml");
  }
  std::ranges::sort(files, std::greater(), [](const Path& file) { return file.native().size(); });
  return files;
}

void load_if_unchanged(const Path& file, const std::string& trusted, Settings& settings) {
  const std::string content = read_config(file);
  if (content == trusted) return load_config(file, content, settings);
  for (const std::string& line : changed_lines(trusted, content)) tell_user(line);
  throw failure("{} has changed since you trusted it", file.native())
      .with_remedy("if you agree with the change, run `pvisor trust`");
}

/// A file's time of change can't be set back.
std::optional<std::string> run_that_could_have_changed(const Path& real) {
  const tree::Stamp stamp = tree::stamp_of(real);
  const std::int64_t changed_ms = stamp.changed_ns / 1'000'000;
  for (const record::RunFolder& folder : S_ISREG(stamp.mode) || S_ISLNK(stamp.mode)
                                             ? record::Store(places::runs()).all()
                                             : std::vector<record::RunFolder>()) {
    // A run's folder is last changed as the run ends.
    if (folder.started_at_unix_ms() >= changed_ms ||
        (tree::stamp_of(folder.path()).changed_ns < stamp.changed_ns && !folder.is_live()))
      continue;
    try {
      const record::RunRecord run = folder.load();
      if (run.files && could_write(*run.files, real) && changed_ms > run.started_at_unix_ms &&
          changed_ms < run.finished_at_unix_ms.value_or(INT64_MAX))
        return run.run_id;
    } catch (const Error&) {
      continue;  // It is only just starting, or is damaged.
    }
  }
  return std::nullopt;
}

}  // namespace

TrustedFiles read_trusted_files() try {
  const std::string text = read_file_if_any(trust_file());
  if (text.empty()) return {};
  const Json json = parse_own_json(text);
  if (json.at("schema_version") > trust_version)
    throw failure("{} is from a later release", trust_file().native()).with_remedy("upgrade pvisor");
  return json.at("files").get<TrustedFiles>();
} catch (const Json::exception&) {
  throw failure("{} is damaged", trust_file().native())
      .with_remedy("remove it, and run `pvisor trust` again");
}

void write_trusted_files(const TrustedFiles& files) {
  make_private_directories(places::runs());
  replace_file(trust_file(), to_text(Json{{"schema_version", trust_version}, {"files", files}}, 2) + "\n");
}

std::optional<Path> find_project_config(const Path& workspace) {
  const std::vector<Path> files = project_configs(workspace);
  return files.empty() ? std::nullopt : std::optional(files.front());
}

std::string read_config(const Path& file) { return read_file(file, Document::largest); }

Strings changed_lines(std::string_view before, std::string_view after) {
  const auto old_lines = split(before, "\r\n");
  const auto new_lines = split(after, "\r\n");
  const auto [old_start, new_start] = std::ranges::mismatch(old_lines, new_lines);
  const auto [old_end, new_end] = std::mismatch(old_lines.rbegin(), std::reverse_iterator(old_start),
                                                new_lines.rbegin(), std::reverse_iterator(new_start));
  Strings lines;
  std::for_each(old_start, old_end.base(),
                [&](std::string_view line) { lines.push_back("- " + printable(line)); });
  std::for_each(new_start, new_end.base(),
                [&](std::string_view line) { lines.push_back("+ " + printable(line)); });
  return lines;
}

void load_user_config(Settings& settings) {
  const Path file = places::user_config() / "pvisor/config.toml";
  if (std::error_code none; std::filesystem::exists(file, none))
    load_config(file, read_config(file), settings);
}

void load_project_config(const Path& workspace, Settings& settings, bool is_quiet) {
  for (const Path& file : project_configs(workspace)) {
    const TrustedFiles trusted = read_trusted_files();
    // By the folder that it is found in too: a link in another project must not borrow its grants.
    const auto known = trusted.find(std::filesystem::canonical(file.parent_path()) / file.filename());
    if (known != trusted.end()) return load_if_unchanged(file, known->second, settings);
    if (!is_quiet)
      tell_user(
          fmt::format("{} is not trusted, so it is not used; read it, and then use it with `pvisor trust`",
                      file.native()));
  }
}

void load_named_config(const Path& file, const std::string& content, Settings& settings) {
  for (const Path& name : names_on_the_way(std::filesystem::absolute(file))) {
    const auto run = is_special(name) ? std::nullopt : run_that_could_have_changed(name);
    if (run && read_trusted_files()[std::filesystem::weakly_canonical(file)] != content)
      throw failure("{} changed while run {} could write it", file.native(), *run)
          .with_remedy("if you agree with what it says, run `pvisor trust {}`", shell_quote(file.native()));
  }
  load_config(file, content, settings);
}

}  // namespace pvisor::launcher
