// tap-shim stream|vhost-user SOCKET MTU COMMAND...: plays a VMM without the cost of emulation. In a new
// network namespace it joins a tap device to a link, and runs the command there.

#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <thread>

#include "fakes/virtio_card.hpp"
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

namespace vhost = engine::vhost_user;

/// A guest's driver believes a card that says it has checked a frame. A tap device believes only that a
/// checksum is yet to be made, so it is told that.
void pass_as_checked(std::uint8_t* header) {
  constexpr std::uint8_t is_checked = 2;
  constexpr std::array<std::uint8_t, 10> unsummed{1, 0, 0, 0, 0, 0, 14 + 20, 0, 6, 0};
  if (header[0] == is_checked) std::ranges::copy(unsummed, header);
}

/// One thread serves both rings, as one of a guest's processors would.
void tap_to_card(int tap, fake::VirtioCard& card) {
  while (true) {
    const bool is_full = card.next_to_send().empty();
    std::array<pollfd, 2> waiting{{{is_full ? card.rings[vhost::from_guest].call.get() : tap, POLLIN},
                                   {card.rings[vhost::to_guest].call.get(), POLLIN}}};
    poll(waiting.data(), waiting.size(), -1);
    for (const pollfd& each : waiting) {
      if (eventfd_t count = 0; each.fd != tap && each.revents != 0) eventfd_read(each.fd, &count);
    }
    for (std::vector<Bytes> pieces; !(pieces = card.receive()).empty();) {
      std::array<iovec, 32> parts;
      std::ranges::transform(pieces, parts.begin(), [](Bytes piece) {
        return iovec{const_cast<std::uint8_t*>(piece.data()), piece.size()};
      });
      pass_as_checked(static_cast<std::uint8_t*>(parts[0].iov_base));
      check(writev(tap, parts.data(), static_cast<int>(pieces.size())), "write to the tap device");
    }
    card.offer_buffers();
    const std::uint16_t before = card.rings[vhost::from_guest].offered;
    for (MutableBytes space; !(space = card.next_to_send()).empty();) {
      const ssize_t size = read(tap, space.data(), space.size());
      if (size <= 0) break;
      card.send(static_cast<std::size_t>(size));
    }
    if (card.rings[vhost::from_guest].offered != before) card.kick(vhost::from_guest);
  }
}

/// With as many offloads as the other end has.
void serve_card(int tap, int socket) {
  fake::VirtioCard card{Fd(socket)};
  card.request(vhost::Request::get_features, {});
  const std::uint64_t features = card.answer() & vhost::all_features;
  const int header_size = fake::VirtioCard::header_size;
  ioctl(tap, TUNSETVNETHDRSZ, &header_size);
  ioctl(tap, TUNSETOFFLOAD,
        ((features & vhost::sends_unsummed) != 0 ? TUN_F_CSUM : 0) |
            ((features & vhost::sends_unsegmented) != 0 ? TUN_F_TSO4 : 0));
  card.offer_buffers();
  card.start(features);
  tap_to_card(tap, card);
}

int shim(const Strings& words) {
  const bool is_stream = words.at(1) == "stream";
  const int tap = check(open("/dev/net/tun", O_RDWR | O_CLOEXEC | O_NONBLOCK), "open /dev/net/tun");
  ifreq request{.ifr_ifrn = {"tap0"}, .ifr_ifru = {.ifru_flags = IFF_TAP | IFF_NO_PI}};
  if (!is_stream) request.ifr_flags |= IFF_VNET_HDR;
  check(ioctl(tap, TUNSETIFF, &request), "make a tap device");
  const int stream = check(connect_to_path(words.at(2)).release(), "connect to {}", words[2]);
  fcntl(stream, F_SETFL, 0);
  Strings command{
      "sh", "-ec",
      R"(ip link set tap0 mtu $0 up; ip address add 192.0.2.2/24 dev tap0; ip route add default via 192.0.2.1; exec "$@")"};
  command.insert(command.end(), words.begin() + 3, words.end());
  const pid_t child = spawn([&] { return execute(command, places::environment()); });
  if (is_stream) std::thread(stream_to_tap, stream, tap).detach();
  std::thread(is_stream ? tap_to_stream : serve_card, tap, stream).detach();
  return wait_for_exit(child);
}

}  // namespace
}  // namespace pvisor

int main(int count, char** arguments) {
  pvisor::exit_with([&] { return pvisor::shim({arguments, arguments + count}); });
}
