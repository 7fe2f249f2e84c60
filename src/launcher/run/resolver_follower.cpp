#include "resolver_follower.hpp"

#include <sys/stat.h>

#include "pvisor/base/error.hpp"
#include "pvisor/launcher/host/host_network.hpp"
#include "pvisor/os/files.hpp"

namespace pvisor::launcher {
namespace {

constexpr const char* hosts_path = "/etc/hosts";

/// Changes when the file does. A block list is too large to read twice a second.
std::string hosts_version() {
  struct stat status {};
  stat(hosts_path, &status);
  return fmt::format("{} {} {} {}.{}", status.st_dev, status.st_ino, status.st_size, status.st_ctim.tv_sec,
                     status.st_ctim.tv_nsec);
}

std::string read_hosts_file() {
  return access(hosts_path, R_OK) == 0 ? read_file(hosts_path, Channel::largest_body) : "";
}

}  // namespace

ResolverFollower::ResolverFollower(Reactor& reactor, control::ResolverSettings settings)
    : settings_(std::move(settings)),
      hosts_version_(hosts_version()),
      hosts_file_(read_hosts_file()),
      next_look_(reactor) {}

void ResolverFollower::follow(Channel& engine) {
  engine.send(control::Kind::set_hosts_file, std::exchange(hosts_file_, {}));
  next_look_.start(std::chrono::milliseconds(500), [this, &engine] { look(engine); });
}

void ResolverFollower::look(Channel& engine) try {
  next_look_.start(std::chrono::milliseconds(500), [this, &engine] { look(engine); });
  if (control::ResolverSettings now = read_resolver_settings(); now != settings_) {
    settings_ = std::move(now);
    engine.send(control::Kind::set_resolver, control::encode(settings_));
  }
  if (std::string now = hosts_version(); now != hosts_version_) {
    hosts_version_ = std::move(now);
    engine.send(control::Kind::set_hosts_file, read_hosts_file());
  }
} catch (const Error&) {
  return;  // The last good settings stand.
}

}  // namespace pvisor::launcher
