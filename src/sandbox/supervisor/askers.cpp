#include "pvisor/sandbox/supervisor/askers.hpp"

#include <unistd.h>

namespace pvisor::sandbox {
namespace {

/// Of its arguments only a script's name is shown, since others may hold secrets.
std::string describe(const SystemCall& call) {
  std::array<char, 512> line{};
  const Fd file(open(call.proc("cmdline").c_str(), O_RDONLY | O_CLOEXEC));
  const auto size =
      static_cast<std::size_t>(std::max<ssize_t>(read(file.get(), line.data(), line.size()), 0));
  const auto words = split({line.data(), size}, {"\0", 1});
  if (words.empty()) return {};
  std::string text = Path(words[0].substr(0, words[0].find(' '))).filename();
  const bool runs_scripts =
      std::ranges::any_of(spellings("node", "python", "sh", "bash", "ruby", "perl", "php", "bun"),
                          [&](std::string_view name) { return text.starts_with(name); });
  const auto script = std::find_if(words.begin() + 1, words.end(),
                                   [](std::string_view word) { return !word.starts_with('-'); });
  if (runs_scripts && script != words.end() &&
      access(call.path_from_here(std::string(*script), AT_FDCWD).c_str(), F_OK) == 0)
    text += ' ' + Path(*script).filename().native();
  std::error_code gone;
  return text + " in " + std::filesystem::read_symlink(call.proc("cwd"), gone).native();
}

}  // namespace

void Askers::note(const SystemCall& call, Source source) {
  constexpr std::size_t most_calls = 4096;
  Program& program = programs_.at(static_cast<std::size_t>(call.thread()) % programs_.size());
  // A thread may have become another program since.
  if (const Instant now = Clock::now();
      program.thread != call.thread() || now - program.seen > std::chrono::milliseconds(100))
    program = {call.thread(), now, std::make_shared<const std::string>(describe(call))};
  if (calls_.size() == most_calls) calls_.pop_front();
  calls_.emplace_back(source, program.description);
}

control::AskerReport Askers::take() {
  control::AskerReport report;
  for (const auto& [source, description] : std::exchange(calls_, {})) {
    if (report.empty() || report.back().first != *description)
      report.emplace_back(*description, std::vector<Source>());
    report.back().second.push_back(source);
  }
  return report;
}

}  // namespace pvisor::sandbox
