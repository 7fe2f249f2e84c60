#include "socket_table.hpp"

#include <sys/stat.h>

#include <unordered_set>

#include <fmt/core.h>

#include "pvisor/os/process_tree.hpp"

namespace pvisor::sandbox {
namespace {

std::unordered_set<ino_t> sockets_in_use() {
  std::unordered_set<ino_t> inodes;
  for (const pid_t process : descendants()) {
    std::error_code gone;
    for (std::filesystem::directory_iterator entry(fmt::format("/proc/{}/fd", process), gone), end;
         entry != end; entry.increment(gone)) {
      struct stat status {};
      if (stat(entry->path().c_str(), &status) == 0 && S_ISSOCK(status.st_mode)) inodes.insert(status.st_ino);
    }
  }
  return inodes;
}

}  // namespace

void SocketTable::add(BrokeredSocket socket) {
  struct stat status {};
  fstat(socket.copy->get(), &status);
  if (sockets_.size() >= sweep_at_) sweep(false);
  sockets_.insert_or_assign(status.st_ino, std::move(socket));
  sweep_soon(3);
}

BrokeredSocket* SocketTable::find(ino_t inode) {
  const auto entry = sockets_.find(inode);
  return entry == sockets_.end() ? nullptr : &entry->second;
}

Result SocketTable::inode_for(const SystemCall& call) {
  struct stat status {};
  if (stat(call.proc(fmt::format("fd/{}", call.integer(0))).c_str(), &status) < 0)
    return errno == ENOENT ? -EBADF : -errno;
  return S_ISSOCK(status.st_mode) ? static_cast<Result>(status.st_ino) : -ENOTSOCK;
}

void SocketTable::sweep(bool in_a_hurry) {
  const auto in_use = sockets_in_use();
  for (auto entry = sockets_.begin(); entry != sockets_.end();) {
    const bool missing = !in_use.contains(entry->first);
    const bool was_missing = std::exchange(entry->second.was_missing, missing);
    entry = missing && (was_missing || in_a_hurry) ? sockets_.erase(entry) : std::next(entry);
  }
  sweep_at_ = sockets_.size() + in_use.size() + 512;
}

void SocketTable::sweep_soon(int times) {
  timer_.start(std::chrono::milliseconds(500), [this, times] {
    sweep(false);
    if (times > 1) sweep_soon(times - 1);
  });
}

}  // namespace pvisor::sandbox
