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
    channel.listen([this, &server](const Message& message) { server.serve(*this, message); },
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

void ControlServer::serve(Caller& caller, const Message& message) try {
  const auto kind = message.as<LiveKind>();
  if (kind == LiveKind::watch) {
    caller.watching = true;
    for (const auto& entry : waiting_) caller.channel.send(LiveKind::question, entry.first);
    return;
  }
  if (kind == LiveKind::allow_once) settle(message.body, true);
  if (kind == LiveKind::allow || kind == LiveKind::deny) {
    run_.add_rule(kind == LiveKind::allow, message.body);
    Strings decided;
    for (const auto& entry : waiting_) {
      if (run_.is_decided(entry.first)) decided.push_back(entry.first);
    }
    for (const std::string& target : decided) settle(target, false);
  }
  run_.sync(caller.lifetime.guard([this, &caller, kind] {
    caller.channel.send(LiveKind::done, kind == LiveKind::status ? run_.record_text() : "");
  }));
} catch (const Error& error) {
  caller.channel.send(LiveKind::refused, error.what());
}

void ControlServer::show(std::string_view events) { tell_watchers(LiveKind::events, events); }

void ControlServer::ask(const control::Question& question) {
  const auto [entry, is_new] = waiting_.try_emplace(question.target, Waiting{{}, Timer(reactor_)});
  entry->second.ids.push_back(question.id);
  if (!is_new) return;
  entry->second.deadline.start(patience_, [this, target = question.target] { settle(target, false); });
  tell_watchers(LiveKind::question, question.target);
  callers_.for_each([this](const Caller& caller) { has_hinted_ |= caller.watching; });
  if (std::exchange(has_hinted_, true)) return;
  tell_user(fmt::format("{} is waiting; answer with `pvisor watch {}` in another terminal", question.target,
                        folder_.id()));
}

void ControlServer::settle(const std::string& target, bool once) {
  const auto entry = waiting_.extract(target);
  if (!entry) return;
  for (const std::uint64_t id : entry.mapped().ids) run_.answer({id, target, once});
  tell_watchers(LiveKind::settled, target);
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
