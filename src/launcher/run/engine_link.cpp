#include "pvisor/launcher/run/engine_link.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <unistd.h>

#include "pvisor/base/error.hpp"
#include "pvisor/control/protocol.hpp"
#include "pvisor/os/console.hpp"
#include "pvisor/os/places.hpp"
#include "pvisor/os/sockets.hpp"

namespace pvisor::launcher {
namespace {

using control::Greeting;
using control::Kind;

/// In a session of its own, so that the terminal's signals are the workload's alone, and with no environment.
pid_t start_private_engine(const Fd& socket) {
  const Strings command{places::installed("bin/pvisord"), "--private"};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, socket.get(), 3);
  posix_spawn_file_actions_addclosefrom_np(&actions, 4);
  posix_spawn_file_actions_addchdir_np(&actions, "/");
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO})
    posix_spawn_file_actions_addopen(&actions, stream, "/dev/null", O_RDWR, 0);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  pid_t engine = 0;
  const int error = posix_spawn(&engine, command[0].c_str(), &actions, &attributes, c_strings(command).data(),
                                c_strings({}).data());
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (error != 0)
    throw failure("cannot start {}: {}", command[0], error_text(error))
        .with_remedy("pvisord must be installed beside pvisor");
  return engine;
}

}  // namespace

std::unique_ptr<Channel> link_to_daemon(Reactor& reactor) {
  const auto path = places::control_socket();
  Fd socket = path ? connect_to_path(*path) : Fd();
  if (!socket) return nullptr;
  if (!peer_is_same_user(socket.get()))
    throw failure("{} belongs to another user", path->native()).with_remedy("check XDG_RUNTIME_DIR");
  auto channel = std::make_unique<Channel>(reactor, std::move(socket));
  const auto hello = channel->await(std::chrono::seconds(5));
  if (!hello || hello->as<Kind>() != Kind::hello)
    throw failure("pvisord does not answer on {}", path->native()).with_remedy("restart it");
  const auto theirs = control::decode<Greeting>(hello->body);
  if (theirs.version != PVISOR_VERSION)
    throw failure("pvisord is version {} and pvisor is {}", theirs.version, PVISOR_VERSION)
        .with_remedy("restart pvisord");
  return theirs.network == Greeting::own().network ? std::move(channel) : nullptr;
}

EngineLink link_to_engine(Reactor& reactor) {
  EngineLink link;
  try {
    link.channel = link_to_daemon(reactor);
  } catch (const Error& error) {
    tell_user(fmt::format("{}. This run has an engine of its own", error.what()));
  }
  if (!link.channel) {
    auto [ours, theirs] = make_socket_pair();
    link.private_process = start_private_engine(theirs);
    link.channel = std::make_unique<Channel>(reactor, std::move(ours));
  }
  link.channel->send(Kind::hello, control::encode(Greeting::own()));
  return link;
}

}  // namespace pvisor::launcher
