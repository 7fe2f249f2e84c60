#include "pvisor/launcher/executor/sandbox_handle.hpp"

#include "pvisor/base/error.hpp"
#include "pvisor/control/protocol.hpp"
#include "pvisor/os/namespaces.hpp"
#include "pvisor/os/process.hpp"

namespace pvisor::launcher {

SandboxHandle::SandboxHandle(Reactor& reactor, const Job& job)
    : must_wait_(job.lingers || job.isolation != sandbox::Isolation::namespaces) {
  const bool in_namespaces = job.isolation == sandbox::Isolation::namespaces;
  auto [ours, theirs] = make_socket_pair();
  const auto body = [&, &socket = theirs] { return sandbox::be_init(job, std::move(socket)); };
  process_ = in_namespaces ? spawn_in_namespaces(body) : spawn(body);
  theirs.reset();
  init_.emplace(reactor, std::move(ours));
  try {
    if (in_namespaces) map_ids(process_);
    init_->send(InitKind::mapped);
    auto report = init_->await();
    if (!report) fail("the sandbox's first process was killed");
    if (report->as<InitKind>() == InitKind::failed) throw Error(report->body);
    if (report->as<InitKind>() == InitKind::refused)
      throw Refused(report->body + "; move that path away, or lift its protection with --writable");
    report_ = std::move(*report);
    coverage_ = control::decode<record::Coverage>(report_.body);
  } catch (const std::runtime_error&) {
    must_wait_ = true;
    dismiss();
    throw;
  }
}

SandboxHandle::~SandboxHandle() { dismiss(); }

/// Tearing namespaces down takes the kernel a while, and there is no need to wait for that once they are
/// empty.
void SandboxHandle::dismiss() {
  init_.reset();
  if (must_wait_) wait_for_exit(process_);
}

}  // namespace pvisor::launcher
