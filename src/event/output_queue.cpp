#include "pvisor/event/output_queue.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <climits>

#include "pvisor/os/console.hpp"

namespace pvisor {
namespace {

bool has_room(int fd, int wait_ms = 0) {
  pollfd state{.fd = fd, .events = POLLOUT};
  return poll(&state, 1, wait_ms) == 1;
}

/// A pipe that polls as writable takes only so much at once.
std::size_t largest_write_to(int fd) {
  struct stat status {};
  return fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? SIZE_MAX : PIPE_BUF;
}

}  // namespace

OutputQueue::OutputQueue(Reactor& reactor, Fd output, Callback on_idle)
    : output_(reactor, std::move(output)),
      largest_write_(largest_write_to(output_.fd())),
      on_idle_(std::move(on_idle)) {}

void OutputQueue::write(std::string_view data) {
  if (error_ != 0) return;
  queue_.append(as_bytes(data));
  write_queued();
}

void OutputQueue::write_queued() {
  // No poll ever shows room in a descriptor that is open for reading only.
  const bool is_writable = (fcntl(output_.fd(), F_GETFL) & O_ACCMODE) != O_RDONLY;
  while (!queue_.empty() && error_ == 0 && (!is_writable || has_room(output_.fd()))) {
    const ssize_t size =
        ::write(output_.fd(), queue_.front().data(), std::min(queue_.size(), largest_write_));
    if (size >= 0) queue_.consume(static_cast<std::size_t>(size));
    if (size < 0 && errno != EAGAIN && errno != EINTR) error_ = errno;
  }
  if (queue_.empty() || error_ != 0) return queue_.clear();
  output_.when_writable([this] {
    write_queued();
    if (queue_.empty()) on_idle_();
  });
}

void OutputQueue::drain(Duration patience) {
  for (Instant progress = Clock::now();
       !queue_.empty() && Clock::now() - progress < patience && !is_asked_to_end();) {
    if (has_room(output_.fd(), 100)) progress = Clock::now();
    write_queued();
  }
}

}  // namespace pvisor
