#pragma once

#include <string_view>
#include <utility>

namespace pvisor {

/// Owns a file descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(other.release()) {}
  Fd& operator=(Fd&& other) noexcept {
    reset(other.release());
    return *this;
  }
  ~Fd() { reset(); }

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }
  int release() { return std::exchange(fd_, -1); }
  void reset(int fd = -1);

 private:
  int fd_ = -1;
};

// All of these make close-on-exec descriptors, and throw when they can't.
Fd duplicate(int fd);
std::pair<Fd, Fd> make_pipe();  ///< The reading end, then the writing end.
std::pair<Fd, Fd> make_socket_pair();

void set_nonblocking(int fd);

/// Blocks until all is written. On false, errno says why not.
bool write_all(int fd, std::string_view data);

/// Lifts the soft limit on descriptors to the hard one: every flow needs one.
void raise_descriptor_limit();

}  // namespace pvisor
