#include "socket_table.hpp"

#include <sys/resource.h>
#include <sys/stat.h>

#include "pvisor/base/error.hpp"
#include "pvisor/os/process_tree.hpp"

namespace pvisor::sandbox {
namespace {

bool holds_descriptors(pid_t process, const std::string& socket) try {
  const std::string count =
      status_field(read_file(fmt::format("/proc/{}/fdinfo/{}", process, socket)), "scm_fds");
  return parse_number(count).value_or(0) > 0;
} catch (const Error&) {
  return false;  // It has been closed.
}

}  // namespace

SocketTable::SocketTable(Reactor& reactor, std::function<void(std::uint32_t)> on_abandoned)
    : on_abandoned_(std::move(on_abandoned)), timer_(reactor) {
  std::tie(spare_[0], spare_[1]) = make_pipe();
  plan_next_sweep(0);
}

void SocketTable::add(BrokeredSocket socket) {
  struct stat status {};
  fstat(socket.copy->get(), &status);
  if (sockets_.size() >= sweep_at_) sweep(false);
  sockets_.insert_or_assign(status.st_ino, std::move(socket));
  sweep_later();
}

BrokeredSocket* SocketTable::find(ino_t inode) {
  const auto entry = sockets_.find(inode);
  return entry == sockets_.end() ? nullptr : &entry->second;
}

Result SocketTable::inode_for(const SystemCall& call) {
  struct stat status {};
  if (stat(call.descriptor_path().c_str(), &status) < 0) return errno == ENOENT ? -EBADF : -errno;
  return S_ISSOCK(status.st_mode) ? static_cast<Result>(status.st_ino) : -ENOTSOCK;
}

/// Nothing if that can't be told, as while a descriptor is on its way in a message.
std::optional<std::unordered_set<ino_t>> SocketTable::sockets_in_use(bool in_a_hurry) try {
  std::unordered_set<ino_t> inodes;
  for (const pid_t process : descendants()) {
    std::error_code gone;
    for (std::filesystem::directory_iterator entry(fmt::format("/proc/{}/fd", process), gone), end;
         entry != end; entry.increment(gone)) {
      struct stat status {};
      if (stat(entry->path().c_str(), &status) < 0 || !S_ISSOCK(status.st_mode) ||
          !inodes.insert(status.st_ino).second)
        continue;
      const BrokeredSocket* known = find(status.st_ino);
      if (!in_a_hurry && (known == nullptr || known->kind == BrokeredSocket::Kind::local) &&
          holds_descriptors(process, entry->path().filename()))
        return std::nullopt;
    }
  }
  return inodes;
} catch (const std::filesystem::filesystem_error&) {
  return std::nullopt;
}

void SocketTable::sweep(bool in_a_hurry) {
  const Instant start = Clock::now();
  spare_ = {};
  const auto in_use = sockets_in_use(in_a_hurry);
  for (Fd& spare : spare_) spare.reset(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3));
  if (!in_use) {
    sweeps_left_ = std::max(sweeps_left_, 2);
    return plan_next_sweep(sockets_.size());
  }
  for (auto entry = sockets_.begin(); entry != sockets_.end();) {
    BrokeredSocket& socket = entry->second;
    const bool missing = !in_use->contains(entry->first);
    const bool is_closed = (std::exchange(socket.was_missing, missing) || in_a_hurry) && missing;
    if (socket.dial != 0 && is_closed) on_abandoned_(socket.dial);
    if (socket.dial != 0 && !is_closed) sweeps_left_ = std::max(sweeps_left_, 1);
    entry = is_closed ? sockets_.erase(entry) : std::next(entry);
  }
  plan_next_sweep(in_use->size());
  sweep_time_ = Clock::now() - start;
}

/// Each copy that we hold takes a descriptor, and for a UDP socket up to three, until two sweeps have missed
/// it.
void SocketTable::plan_next_sweep(std::size_t in_use) {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  std::size_t held = 0;
  for (const auto& [inode, socket] : sockets_)
    held += socket.udp ? 3 : static_cast<std::size_t>(socket.copy != nullptr);
  const std::size_t free = limit.rlim_cur - std::min<std::size_t>(held, limit.rlim_cur);
  sweep_at_ = sockets_.size() + std::clamp<std::size_t>(free / 8, 8, in_use + 512);
}

void SocketTable::sweep_later() {
  sweeps_left_ = 3;
  if (timer_.running()) return;
  // With very many processes, sweeps take no more than a fiftieth of our time.
  timer_.start(std::max<Duration>(std::chrono::milliseconds(500), 50 * sweep_time_), [this] {
    --sweeps_left_;
    sweep(false);
    if (const int left = sweeps_left_; left > 0) {
      sweep_later();
      sweeps_left_ = left;
    }
  });
}

}  // namespace pvisor::sandbox
