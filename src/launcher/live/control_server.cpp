#include "pvisor/launcher/live/control_server.hpp"

#include <unistd.h>

#include "pvisor/base/error.hpp"
#include "pvisor/os/console.hpp"
#include "pvisor/os/sockets.hpp"

namespace pvisor::launcher {
namespace {

Fd listen_in(const record::RunFolder& folder) {
  Fd socket = listen_on_path(folder.socket());
  if (!socket)
    throw failure("cannot listen on {}: {}", folder.socket().native(), error_text(errno))
        .with_remedy("set PVISOR_RUN_HOME to a folder on a local disk");
  return socket;
}

}  // namespace

struct ControlServer::Caller {
  Caller(ControlServer& server, Fd socket, Callback leave) : channel(server.reactor_, std::move(socket)) {
    channel.listen([this, &server](Message message) { server.serve(*this, std::move(message)); },
                   std::move(leave));
  }

  Channel channel;
  bool watching = false;
  Lifetime lifetime;
};

ControlServer::ControlServer(Reactor& reactor, const record::RunFolder& folder, Delegate& run,
                             Duration patience)
    : reactor_(reactor),
      folder_(folder),
      run_(run),
      patience_(patience),
      callers_(reactor),
      listener_(reactor, listen_in(folder), [this](Fd socket) {
        if (peer_is_same_user(socket.get())) callers_.add(*this, std::move(socket));
      }) {}

ControlServer::~ControlServer() { unlink(folder_.socket().c_str()); }

void ControlServer::serve(Caller& caller, Message message) try {
  const auto kind = message.as<LiveKind>();
  if (kind == LiveKind::watch) {
    caller.watching = true;
    for (const auto& entry : waiting_) caller.channel.send(LiveKind::question, entry.second.shown.encode());
    return;
  }
  if (kind == LiveKind::exec) {
    run_.exec(message.take_descriptor());
    return caller.channel.send(LiveKind::done);
  }
  if (kind == LiveKind::answer) take_answer(message.body);
  if (kind == LiveKind::allow || kind == LiveKind::deny)
    add_rule(kind == LiveKind::allow, message.body, false);
  run_.sync(caller.lifetime.guard([this, &caller, kind] {
    caller.channel.send(LiveKind::done, kind == LiveKind::status ? run_.record_text() : "");
  }));
} catch (const Error& error) {
  caller.channel.send(LiveKind::refused, error.what());
}

void ControlServer::add_rule(bool allow, std::string_view target, bool is_answer) {
  run_.add_rule(allow, target, is_answer);
  Strings decided;
  for (const auto& entry : waiting_) {
    if (run_.is_decided(entry.first)) decided.push_back(entry.first);
  }
  for (const std::string& each : decided) settle(each, {});
}

void ControlServer::take_answer(std::string_view text) {
  const std::string_view id = text.substr(0, text.find(' '));
  const auto question = std::ranges::find(
      waiting_, parse_number(id), [](const auto& entry) { return std::optional(entry.second.shown.id); });
  if (question == waiting_.end())
    throw failure("question {} is not waiting", id).with_remedy("it has been answered, or its time ran out");
  const std::string target = question->first;
  text.ends_with(" once") ? settle(target, {.once = true}) : add_rule(text.ends_with(" run"), target, true);
}

void ControlServer::show(std::string_view events) { tell_watchers(LiveKind::events, events); }

void ControlServer::ask(const control::Question& question, const std::string& asked_by) {
  const auto [entry, is_new] = waiting_.try_emplace(
      question.target, Waiting{{question.id, question.target, asked_by}, {}, Timer(reactor_)});
  entry->second.ids.push_back(question.id);
  if (!is_new) return;
  entry->second.deadline.start(patience_,
                               [this, target = question.target] { settle(target, {.timed_out = true}); });
  tell_watchers(LiveKind::question, entry->second.shown.encode());
  callers_.for_each([this](const Caller& caller) { has_hinted_ |= caller.watching; });
  if (is_terminal_taken() || std::exchange(has_hinted_, true)) return;
  tell_user(fmt::format("{} is waiting; answer with `pvisor watch {}` in another terminal", question.target,
                        folder_.id()));
}

void ControlServer::settle(const std::string& target, control::Question answer) {
  const auto entry = waiting_.extract(target);
  if (!entry) return;
  for (const std::uint64_t id : entry.mapped().ids) {
    answer.id = id;
    run_.answer(answer);
  }
  tell_watchers(LiveKind::settled, std::to_string(entry.mapped().shown.id));
}

void ControlServer::tell_watchers(LiveKind kind, std::string_view body) {
  constexpr std::size_t largest_backlog = std::size_t{1}
                                          << 20;  // A watcher that has stopped reading misses events.
  callers_.for_each([&](Caller& caller) {
    if (caller.watching && (kind != LiveKind::events || caller.channel.unsent() < largest_backlog))
      caller.channel.send(kind, body);
  });
}

}  // namespace pvisor::launcher
