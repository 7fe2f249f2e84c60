#include <fcntl.h>
#include <unistd.h>

#include "commands.hpp"
#include "pvisor/base/error.hpp"
#include "pvisor/launcher/cli/output.hpp"
#include "pvisor/launcher/live/live.hpp"

namespace pvisor::launcher {
namespace {

/// Prints the lines of events.jsonl, as they come. One that is damaged costs only itself.
class EventPrinter {
 public:
  EventPrinter(Path file, const Arguments& arguments)
      : file_(std::move(file)), denied_only_(arguments.has("denied")), as_json_(arguments.has("json")) {}

  void add(std::string_view more) {
    unshown_ += more;
    std::size_t start = 0;
    for (std::size_t end = 0; (end = unshown_.find('\n', start)) != std::string::npos; start = end + 1)
      show(std::string_view(unshown_).substr(start, end - start));
    unshown_.erase(0, start);
    print(std::exchange(output_, {}));
  }

  /// `dropped` is how many the run's record says were left out.
  void finish(std::uint64_t dropped) {
    if (!unshown_.empty()) add("\n");
    if (damaged_ > most_warnings)
      tell_user(fmt::format("{} more damaged lines were skipped", damaged_ - most_warnings));
    if (dropped > admitted_drops_)
      tell_user(fmt::format("{} events are missing from {}", dropped - admitted_drops_, file_.native()));
  }

 private:
  static constexpr std::size_t most_warnings = 10;

  void show(std::string_view line) try {
    using record::Event;
    ++line_number_;
    if (trim(line).empty()) return;
    const Event event = Event::parse(line);
    admitted_drops_ += event.count;
    if (denied_only_ && event.verdict != Event::Outcome::denied && event.kind != Event::Kind::dropped) return;
    output_ += as_json_ ? std::string(line) + '\n' : format_event(event);
  } catch (const Error&) {
    if (++damaged_ <= most_warnings)
      tell_user(fmt::format("{}:{}: this line is damaged, and was skipped", file_.native(), line_number_));
  }

  Path file_;
  bool denied_only_;
  bool as_json_;
  std::string unshown_;
  std::string output_;
  std::size_t line_number_ = 0;
  std::size_t damaged_ = 0;
  std::uint64_t admitted_drops_ = 0;
};

/// For a live run, this also has the engine report what it has.
std::uint64_t dropped_events(const record::RunFolder& folder) try {
  return current_record(folder).network_interception_metrics.counters.events_dropped;
} catch (const Error& error) {
  tell_user(error.what());  // A damaged record must not hide the events.
  return 0;
}

int logs(const Arguments& arguments) {
  const record::RunFolder folder = arguments.run();
  const bool follows = arguments.has("follow") && folder.is_live();
  const std::uint64_t dropped = dropped_events(folder);
  const Fd file(
      check(open(folder.events().c_str(), O_RDONLY | O_CLOEXEC), "open {}", folder.events().native()));
  EventPrinter printer(folder.events(), arguments);
  while (true) {
    const bool is_live = folder.is_live();
    printer.add(read_all(file.get(), folder.events()));
    if (!is_live) printer.finish(follows ? dropped_events(folder) : dropped);
    if (!is_live || !follows) return 0;
    usleep(50'000);
  }
}

}  // namespace

Command logs_command() {
  return {
      .name = "logs",
      .operands = "[RUN]",
      .summary = "Print a line for each decision",
      .example = "pvisor logs --denied --follow",
      .own_flags = {{"follow", "", "Go on until the run ends"}, {"denied", "", "Only denials"}, json_flag},
      .most_operands = 1,
      .run = logs};
}

}  // namespace pvisor::launcher
