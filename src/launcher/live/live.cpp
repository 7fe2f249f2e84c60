#include "pvisor/launcher/live/live.hpp"

#include "pvisor/base/error.hpp"
#include "pvisor/base/json.hpp"
#include "pvisor/os/sockets.hpp"

namespace pvisor::launcher {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LiveQuestion, id, target, asked_by)

std::string LiveQuestion::encode() const { return to_text(Json(*this)); }
LiveQuestion LiveQuestion::decode(std::string_view text) { return Json::parse(text).get<LiveQuestion>(); }

void tell_run(const record::RunFolder& folder, LiveKind kind, std::string_view body,
              std::vector<Fd> descriptors) {
  Reactor reactor;
  const auto run = call_run(reactor, folder);
  run->send(kind, body, std::move(descriptors));
  const auto reply = run->await(std::chrono::seconds(10));
  if (!reply)
    throw failure("the run has not answered")
        .with_remedy("if it is suspended, the change applies when it goes on");
  if (reply->as<LiveKind>() == LiveKind::refused) throw Error(reply->body);
}

std::unique_ptr<Channel> call_run(Reactor& reactor, const record::RunFolder& folder) {
  Fd socket = connect_to_path(folder.socket());
  if (!socket)
    throw failure("run {} is not live", folder.id()).with_remedy("`pvisor list` shows those that are");
  return std::make_unique<Channel>(reactor, std::move(socket));
}

record::RunRecord current_record(const record::RunFolder& folder) {
  if (Fd socket = connect_to_path(folder.socket())) {
    Reactor reactor;
    Channel channel(reactor, std::move(socket));
    channel.send(LiveKind::status);
    if (const auto reply = channel.await(std::chrono::seconds(1))) return record::parse_record(reply->body);
  }
  return folder.load();
}

}  // namespace pvisor::launcher
