#include "pvisor/os/descriptor_passing.hpp"

#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

namespace pvisor {
namespace {

struct alignas(cmsghdr) Control {
  std::array<char, CMSG_SPACE(most_descriptors * sizeof(int))> space{};
};

}  // namespace

ssize_t send_with_descriptors(int socket, Bytes data, std::span<const Fd> descriptors, std::uint64_t key) {
  iovec part{const_cast<std::uint8_t*>(data.data()), data.size()};
  msghdr message{.msg_iov = &part, .msg_iovlen = 1};
  Control control;
  if (!descriptors.empty()) {
    std::vector<int> numbers;
    for (const Fd& descriptor : descriptors) numbers.push_back(descriptor.get());
    const std::size_t size = numbers.size() * sizeof(int);
    message.msg_control = &control;
    message.msg_controllen = CMSG_SPACE(size);
    cmsghdr* header = CMSG_FIRSTHDR(&message);
    header->cmsg_len = CMSG_LEN(size);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(header), numbers.data(), size);
  }
  return syscall(SYS_sendmsg, socket, &message, MSG_NOSIGNAL, 0, 0, key);
}

ssize_t receive_with_descriptors(int socket, MutableBytes into, std::deque<Fd>& descriptors) {
  iovec part{into.data(), into.size()};
  Control control;
  msghdr message{
      .msg_iov = &part, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
  const ssize_t size = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);
  const cmsghdr* header = size > 0 ? CMSG_FIRSTHDR(&message) : nullptr;
  if (header == nullptr || header->cmsg_type != SCM_RIGHTS) return size;
  for (std::size_t at = 0; CMSG_LEN(at) < header->cmsg_len; at += sizeof(int)) {
    int fd = -1;
    std::memcpy(&fd, CMSG_DATA(header) + at, sizeof fd);
    descriptors.emplace_back(fd);
  }
  return size;
}

}  // namespace pvisor
