#include "pvisor/launcher/live/live.hpp"

#include "pvisor/base/error.hpp"
#include "pvisor/os/sockets.hpp"

namespace pvisor::launcher {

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
