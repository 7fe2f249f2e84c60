#include <poll.h>
#include <termios.h>
#include <unistd.h>

#include <deque>

#include "commands.hpp"
#include "pvisor/base/error.hpp"
#include "pvisor/base/json.hpp"
#include "pvisor/launcher/cli/output.hpp"
#include "pvisor/launcher/live/live.hpp"

namespace pvisor::launcher {
namespace {

/// Shows a run's events, and puts its questions one at a time. Events wait while a question is on the screen,
/// so that the workload can't scroll it away.
class Watcher {
 public:
  explicit Watcher(const record::RunFolder& folder) : run_id_(folder.id()), run_(call_run(reactor_, folder)) {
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
    if (kind == LiveKind::question) questions_.push_back(LiveQuestion::decode(message.body));
    if (kind == LiveKind::settled) {
      const auto id = parse_number(message.body);
      std::erase_if(questions_, [&](const LiveQuestion& question) { return question.id == id; });
      if (asked_ && asked_->id == id) {
        print("\nIt was answered elsewhere, or its time ran out.\n");
        asked_.reset();
      }
    }
    proceed();
  }

  void proceed() {
    if (asked_) return;
    print(std::exchange(held_, {}));
    if (questions_.empty() || input_ended_) return;
    asked_ = questions_.front();
    questions_.pop_front();
    tcflush(STDIN_FILENO, TCIFLUSH);  // What was typed for the last question must not answer this one.
    prompt();
  }

  void prompt() {
    const LiveQuestion& question = asked_.value();
    if (!question.asked_by.empty()) print(fmt::format("{} asks.\n", printable(question.asked_by)));
    print(fmt::format("Allow {}? [o]nce, for this [r]un, or [d]eny: ",
                      paint(printable(question.target), Colour::yellow)));
    look_for_answer();
  }

  /// The terminal stays blocking, since the shell shares it.
  void look_for_answer() {
    pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
    while (asked_ && poll(&input, 1, 0) == 1) {
      char typed = 0;
      input_ended_ = read(STDIN_FILENO, &typed, 1) != 1;
      if (input_ended_) asked_.reset();
      if (typed == '\n') return answer(lowercase(trim(std::exchange(line_, {}))));
      line_ += typed;
    }
    if (asked_) input_.when_readable([this] { look_for_answer(); });
  }

  void answer(const std::string& word) {
    constexpr auto choices = spellings("once", "run", "deny");
    const auto* choice =
        std::ranges::find_if(choices, [&](std::string_view whole) { return whole.starts_with(word); });
    if (word.empty() || choice == choices.end()) return prompt();
    const LiveQuestion question = std::exchange(asked_, {}).value();
    run_->send(LiveKind::answer, fmt::format("{} {}", question.id, *choice));
    if (*choice == "deny")
      print(fmt::format("`pvisor allow {} {}` takes that back.\n", run_id_,
                        printable(shell_quote(question.target))));
    proceed();
  }

  std::string run_id_;
  Reactor reactor_;
  std::unique_ptr<Channel> run_;
  std::deque<LiveQuestion> questions_;
  std::optional<LiveQuestion> asked_;
  std::string line_;
  std::string held_;
  bool input_ended_ = false;
  Watch input_{reactor_, duplicate(STDIN_FILENO)};
};

/// A line for each event, question and settled question, and a last one when the run has ended.
int watch_as_json(const record::RunFolder& folder) {
  Reactor reactor;
  const auto run = call_run(reactor, folder);
  run->send(LiveKind::watch);
  const auto write = [&](const char* type, Json line) {
    line.update({{"schema_version", 1}, {"type", type}, {"run_id", folder.id()}});
    print(to_text(line) + "\n");
  };
  while (const auto message = run->await()) {
    const auto kind = message->as<LiveKind>();
    for (const std::string_view line :
         split(kind == LiveKind::events ? message->body : std::string_view(), "\n"))
      write("event", {{"event", Json::parse(line)}});
    if (kind == LiveKind::question) write("question", Json::parse(message->body));
    if (kind == LiveKind::settled) write("settled", {{"id", parse_number(message->body)}});
  }
  write("ended", Json::object());
  return 0;
}

int watch(const Arguments& arguments) {
  const record::RunFolder folder = arguments.live_run(!arguments.operands.empty());
  if (arguments.has("json")) return watch_as_json(folder);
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
          .own_flags = {{"json", "", "Print JSON lines, for a program that answers with `pvisor answer`"}},
          .most_operands = 1,
          .run = watch};
}

}  // namespace pvisor::launcher
