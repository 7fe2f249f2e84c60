#include "fakes/fakes.hpp"
#include "fakes/virtio_card.hpp"
#include "targets.hpp"

namespace pvisor::fuzz {
namespace {

namespace vhost = engine::vhost_user;

enum RingStep : std::uint8_t { send_message, overwrite, make_request, take_replies, ring_steps };

/// A guest that sends frames and scribbles on its rings, and a monitor that asks for anything.
bool rings(Bytes input) {
  fake::Run run({"a.test"});
  auto [ours, theirs] = make_socket_pair();
  fake::VirtioCard card(std::move(ours));
  const engine::NetworkStack stack(run.core.context, run.core.dispatcher, run.core.nameserver,
                                   engine::make_vhost_user_link(run.reactor, std::move(theirs), 1500),
                                   {.mtu = 1500});
  Reader script(input);
  card.start(vhost::all_features ^ script.u16());
  while (!script.empty()) {
    const std::uint8_t step = script.u8();
    const std::uint8_t which = script.u8();
    const Bytes bytes = script.take(script.u8());
    const fake::VirtioCard::Ring& ring = card.rings.at(which % 2);
    if (const MutableBytes space = card.next_to_send(); step % ring_steps == send_message && !space.empty()) {
      std::ranges::copy(bytes, space.begin());
      card.send(bytes.size());
    }
    if (step % ring_steps == overwrite)
      std::ranges::copy(bytes, &std::array{ring.descriptors, ring.available, ring.used}.at(
                                   which / 2 % 3)[step / ring_steps]);
    if (step % ring_steps == make_request)
      card.request(static_cast<vhost::Request>(which), bytes, {&ring.kick, step / ring_steps % 2U});
    if (step % ring_steps == take_replies) card.offer_buffers();
    card.kick(vhost::from_guest);
    fake::settle(run.reactor);
  }
  return card.rings[vhost::to_guest].used[2] != 0;
}

}  // namespace

Target ring_target() {
  const ByteString ping = fake::frame_of(
      fake::packet_of(engine::Headers::icmp(guest_network::guest, guest_network::router, 8, 0, 1, 0), {}));
  Writer seed;
  seed.u16(0).u8(send_message).u8(0).u8(8 + ping.size()).zeros(12).bytes(Bytes(ping).subspan(4));
  seed.u8(take_replies).u16(0).u8(overwrite).u8(1).u8(4).zeros(4).u8(make_request).u8(11).u8(8).zeros(8);
  return {rings, {seed.take()}};
}

}  // namespace pvisor::fuzz
