#include <poll.h>
#include <termios.h>
#include <unistd.h>

#include <deque>

#include "commands.hpp"
#include "pvisor/base/error.hpp"
#include "pvisor/launcher/cli/output.hpp"
#include "pvisor/launcher/live/live.hpp"

namespace pvisor::launcher {
namespace {

/// Shows a run's events, and puts its questions one at a time. Events wait while a question is on the screen,
/// so that the workload can't scroll it away.
class Watcher {
 public:
  explicit Watcher(const record::RunFolder& folder) : run_(call_run(reactor_, folder)) {
    run_->send(LiveKind::watch);
    run_->listen([this](const Message& message) { on_message(message); }, [this] { reactor_.stop(); });
  }

  int watch() {
    reactor_.run();
    return print(held_ + "The run has ended.\n");
  }

 private:
  void on_message(const Message& message) {
    const auto kind = message.as<LiveKind>();
    if (kind == LiveKind::events && held_.size() < (std::size_t{1} << 20)) {
      for (const std::string_view line : split(message.body, "\n"))
        held_ += format_event(record::Event::parse(line));
    }
    if (kind == LiveKind::refused) held_ += printable(message.body) + "\n";
    if (kind == LiveKind::question) questions_.push_back(message.body);
    if (kind == LiveKind::settled) {
      std::erase(questions_, message.body);
      if (asked_ == message.body) print("\nIt was answered elsewhere, or its time ran out.\n");
      if (asked_ == message.body) asked_.clear();
    }
    proceed();
  }

  void proceed() {
    if (!asked_.empty()) return;
    print(std::exchange(held_, {}));
    if (questions_.empty() || input_ended_) return;
    asked_ = questions_.front();
    questions_.pop_front();
    tcflush(STDIN_FILENO, TCIFLUSH);  // What was typed for the last question must not answer this one.
    prompt();
  }

  void prompt() {
    print(fmt::format("Allow {}? [o]nce, for this [r]un, or [d]eny: ",
                      paint(printable(asked_), Colour::yellow)));
    look_for_answer();
  }

  /// The terminal stays blocking, since the shell shares it.
  void look_for_answer() {
    pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
    while (!asked_.empty() && poll(&input, 1, 0) == 1) {
      char typed = 0;
      input_ended_ = read(STDIN_FILENO, &typed, 1) != 1;
      if (input_ended_) asked_.clear();
      if (typed == '\n') return answer(lowercase(trim(std::exchange(line_, {}))));
      line_ += typed;
    }
    if (!asked_.empty()) input_.when_readable([this] { look_for_answer(); });
  }

  void answer(const std::string& word) {
    const auto is = [&](std::string_view whole) { return !word.empty() && whole.starts_with(word); };
    if (!is("once") && !is("run") && !is("deny")) return prompt();
    run_->send(is("once") ? LiveKind::allow_once : (is("run") ? LiveKind::allow : LiveKind::deny),
               std::exchange(asked_, {}));
    proceed();
  }

  Reactor reactor_;
  std::unique_ptr<Channel> run_;
  std::deque<std::string> questions_;
  std::string asked_;
  std::string line_;
  std::string held_;
  bool input_ended_ = false;
  Watch input_{reactor_, duplicate(STDIN_FILENO)};
};

int watch(const Arguments& arguments) {
  const record::RunFolder folder = arguments.run();
  Watcher watcher(folder);
  const record::RunRecord run = current_record(folder);
  Table open;
  for (const auto& [key, target] : run.network_interception_metrics.targets) {
    if (target.active > 0) open.push_back({"", target.to_string(), fmt::format("{} open", target.active)});
  }
  print(
      fmt::format("Watching {}: {}\n{}", folder.id(), printable(format_command(run.command)), render(open)));
  return watcher.watch();
}

}  // namespace

Command watch_command() {
  return {.name = "watch",
          .operands = "[RUN]",
          .summary = "Show a live run's flows, and answer what --ask holds",
          .example = "pvisor watch last",
          .most_operands = 1,
          .run = watch};
}

}  // namespace pvisor::launcher
