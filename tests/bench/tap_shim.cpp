// tap-shim SOCKET MTU COMMAND...: plays a VMM without the cost of emulation. In a new network namespace it
// joins a tap device to a stream link, and runs the command there.

#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <thread>

#include "pvisor/base/error.hpp"
#include "pvisor/os/places.hpp"
#include "pvisor/os/process.hpp"
#include "pvisor/os/sockets.hpp"

namespace pvisor {
namespace {

/// Sends all the frames that are waiting in one write.
void tap_to_stream(int tap, int stream) {
  ByteString batch(1 << 18);
  while (true) {
    std::size_t used = 0;
    pollfd waiting{.fd = tap, .events = POLLIN};
    for (poll(&waiting, 1, -1); used + 70'000 < batch.size();) {
      const ssize_t size = read(tap, &batch[used + 4], 66'000);
      if (size <= 0) break;
      store_u32(batch, used, static_cast<std::size_t>(size));
      used += 4 + static_cast<std::size_t>(size);
    }
    write_all(stream, as_text(Bytes(batch).first(used)));
  }
}

void stream_to_tap(int stream, int tap) {
  ByteString buffer(1 << 18);
  std::size_t held = 0;
  for (ssize_t size = 0; (size = read(stream, &buffer[held], buffer.size() - held)) > 0;) {
    Bytes rest = Bytes(buffer).first(held + static_cast<std::size_t>(size));
    for (Reader reader(rest);; rest = reader.rest()) {
      const Bytes frame = reader.take(reader.u32());
      if (!reader.ok()) break;
      write_all(tap, as_text(frame));
    }
    held = rest.size();
    std::copy(rest.begin(), rest.end(), buffer.begin());
  }
}

int shim(const Strings& words) {
  const int tap = check(open("/dev/net/tun", O_RDWR | O_CLOEXEC | O_NONBLOCK), "open /dev/net/tun");
  ifreq request{.ifr_ifrn = {"tap0"}, .ifr_ifru = {.ifru_flags = IFF_TAP | IFF_NO_PI}};
  check(ioctl(tap, TUNSETIFF, &request), "make a tap device");
  const int stream = check(connect_to_path(words.at(1)).release(), "connect to {}", words[1]);
  fcntl(stream, F_SETFL, 0);
  Strings command{
      "sh", "-ec",
      R"(ip link set tap0 mtu $0 up; ip address add 192.0.2.2/24 dev tap0; ip route add default via 192.0.2.1; exec "$@")"};
  command.insert(command.end(), words.begin() + 2, words.end());
  const pid_t child = spawn([&] { return execute(command, places::environment()); });
  std::thread(tap_to_stream, tap, stream).detach();
  std::thread(stream_to_tap, stream, tap).detach();
  return wait_for_exit(child);
}

}  // namespace
}  // namespace pvisor

int main(int count, char** arguments) {
  pvisor::exit_with([&] { return pvisor::shim({arguments, arguments + count}); });
}
