#include <sys/stat.h>
#include <unistd.h>

#include "pvisor/launcher/monitor/monitor.hpp"
#include "pvisor/os/sockets.hpp"

namespace pvisor::launcher {
namespace {

/// Waits for one VMM, on a path that only this user can connect to and that is removed afterwards.
class VmmMonitor final : public Monitor {
 public:
  VmmMonitor(Reactor& reactor, Delegate& run, Path path, control::Kind kind)
      : reactor_(reactor), run_(run), path_(std::move(path)), kind_(kind) {}
  ~VmmMonitor() override {
    if (is_bound_) unlink(path_.c_str());
  }

  void start(const std::string& /*deadline*/) override {
    // A socket that nobody listens on was left by a pvisor that was killed. A datagram finds that out unseen.
    if (std::filesystem::is_socket(path_) && !connect_to_path(path_, SOCK_DGRAM) && errno == ECONNREFUSED)
      unlink(path_.c_str());
    const mode_t mask = umask(077);
    Fd socket = listen_on_path(path_);
    umask(mask);
    if (!socket)
      throw failure("cannot listen on {}: {}", path_.native(), error_text(errno))
          .with_remedy("choose a path that is not in use");
    is_bound_ = true;
    listener_ = Watch(reactor_, std::move(socket));
    listener_.whenever_readable([this] {
      Fd link = accept_from(listener_.fd());
      if (!link) return;
      listener_ = {};
      run_.attach({kind_, descriptors(std::move(link))});
    });
  }

  void on_link_closed() override { run_.on_guest_exit(0); }

 private:
  Reactor& reactor_;
  Delegate& run_;
  Path path_;
  control::Kind kind_;
  bool is_bound_ = false;
  Watch listener_;
};

class ProcessMonitor final : public Monitor {
 public:
  ProcessMonitor(Reactor& reactor, Delegate& run, Fd process)
      : run_(run), process_(reactor, std::move(process)) {}

  void start(const std::string& /*deadline*/) override {
    process_.when_readable([this] { run_.on_guest_exit(0); });
  }
  void on_link_closed() override { run_.on_guest_exit(0); }

 private:
  Delegate& run_;
  Watch process_;
};

}  // namespace

std::unique_ptr<Monitor> monitor_attached(Reactor& reactor, Monitor::Delegate& run, Launch& launch) {
  if (launch.vmm_socket)
    return std::make_unique<VmmMonitor>(reactor, run, *launch.vmm_socket, launch.vmm_link);
  return std::make_unique<ProcessMonitor>(reactor, run, std::move(launch.attached_process));
}

}  // namespace pvisor::launcher
