#include <sys/eventfd.h>
#include <sys/mman.h>

#include <gmock/gmock.h>

#include "fakes/fakes.hpp"
#include "fakes/virtio_card.hpp"
#include "pvisor/engine/packet/ethernet.hpp"

namespace pvisor {

namespace vhost = engine::vhost_user;

class VhostUserTest : public testing::Test, engine::Link::Receiver {
 protected:
  static constexpr engine::Route back{{guest_network::router, 1}, {guest_network::guest, 2}};

  void plug_in(std::uint64_t features = vhost::all_features) {
    auto [ours, theirs] = make_socket_pair();
    link = engine::make_vhost_user_link(reactor, std::move(theirs), 1500);
    link->start(*this);
    card.emplace(std::move(ours));
    card->start(features);
    fake::settle(reactor);
  }

  void offer_datagram(std::string_view text) {
    const ByteString frame =
        fake::frame_of(fake::packet_of(engine::Headers::udp(back.reversed(), text.size()), as_bytes(text)));
    const ByteString message =
        Writer().zeros(fake::VirtioCard::header_size).bytes(Bytes(frame).subspan(4)).take();
    std::ranges::copy(message, card->next_to_send().begin());
    card->send(message.size());
  }

  void kick() {
    card->kick(vhost::from_guest);
    fake::settle(reactor);
  }

  bool send_segment(const ByteString& payload, std::uint16_t cut_at = 0) {
    return link->send(engine::Headers::tcp({.route = back, .cut_at = cut_at}, payload.size()), payload);
  }

  ByteString next_message() {
    Writer message;
    for (const Bytes piece : card->receive()) message.bytes(piece);
    return message.take();
  }

  static engine::Ipv4Packet packet_in(Bytes message) {
    return engine::parse_ipv4(message.subspan(fake::VirtioCard::header_size + engine::ethernet_header_size))
        .value();
  }

  Reactor reactor;
  std::unique_ptr<engine::Link> link;
  std::optional<fake::VirtioCard> card;
  Strings seen;

 private:
  void on_packet(const engine::Ipv4Packet& packet) override {
    std::ranges::fill(card->rings[vhost::from_guest].buffers.first(100),
                      'x');  // As a guest's other processor could.
    seen.emplace_back(as_text(engine::parse_udp(packet).value().payload));
  }
  void on_turn_ended() override {}
  void on_unsupported() override { seen.emplace_back("unsupported"); }
  void on_relief() override { seen.emplace_back("relief"); }
  void on_hang_up(bool broke) override { seen.emplace_back(broke ? "broken" : "hang-up"); }
};

TEST_F(VhostUserTest, AGuestCannotChangeAPacketThatIsBeingJudged) {
  plug_in();
  offer_datagram("as sent");
  kick();
  EXPECT_THAT(seen, testing::ElementsAre("as sent"));
}

TEST_F(VhostUserTest, TakesWhatIsInTheRingWhenTheMonitorEnds) {
  plug_in();
  for (int i = 0; i < 64; ++i) offer_datagram("last");
  card->socket = {};
  fake::settle(reactor);
  Strings expected(64, "last");
  expected.emplace_back("hang-up");
  EXPECT_EQ(seen, expected);
}

TEST_F(VhostUserTest, TakesWhatIsInTheRingWhenTheGuestPowersOff) {
  plug_in();
  offer_datagram("last");
  card->request(vhost::Request::get_ring_base, bytes_of(vhost::RingState{vhost::from_guest}));
  fake::settle(reactor);
  EXPECT_THAT(seen, testing::ElementsAre("last"));
}

TEST_F(VhostUserTest, RefusesMemoryThatItsFileDoesNotHold) {
  plug_in();
  const Fd empty(memfd_create("empty", MFD_CLOEXEC));
  const std::array<std::uint64_t, 5> table{1, 0, card->memory.size(),
                                           std::bit_cast<std::uint64_t>(card->memory.data()), 0};
  card->request(vhost::Request::set_memory_table, bytes_of(table), {&empty, 1});
  fake::settle(reactor);
  EXPECT_THAT(seen, testing::ElementsAre("broken"));
}

TEST_F(VhostUserTest, KeepsFramesInOrderUntilTheGuestHasRoom) {
  plug_in();
  card->offer_buffers();
  constexpr std::uint8_t count = 100;  // The ring holds 68.
  for (std::uint8_t i = 0; i < count; ++i) ASSERT_TRUE(send_segment(ByteString(60'000, i), 1460));
  fake::settle(reactor);
  EXPECT_TRUE(link->congested());
  for (std::uint8_t i = 0; i < count; ++i) {
    const ByteString message = next_message();
    ASSERT_THAT(engine::parse_tcp(packet_in(message)).value().payload,
                testing::AllOf(testing::SizeIs(60'000), testing::Each(i)));
    EXPECT_EQ(from_bytes<std::uint16_t>(Bytes(message).subspan(4)), 1460) << "the size of its segments";
    card->offer_buffers();
    fake::settle(reactor);
  }
  EXPECT_THAT(seen, testing::ElementsAre("relief"));
  eventfd_t interrupts = 0;
  EXPECT_EQ(eventfd_read(card->rings[vhost::to_guest].call.get(), &interrupts), 0);
}

TEST_F(VhostUserTest, GoesOnWhereItStoppedWhenAGuestIsPaused) {
  plug_in();
  card->offer_buffers();
  send_segment({1});
  card->request(vhost::Request::get_ring_base, bytes_of(vhost::RingState{vhost::to_guest}));
  card->request(vhost::Request::get_ring_base, bytes_of(vhost::RingState{vhost::from_guest}));
  fake::settle(reactor);
  EXPECT_EQ(card->answer() >> 32U, 1);
  send_segment({2});
  fake::settle(reactor);
  EXPECT_EQ(next_message().back(), 1);
  EXPECT_TRUE(next_message().empty());
  card->start(vhost::all_features);
  fake::settle(reactor);
  EXPECT_EQ(next_message().back(), 2);
}

TEST_F(VhostUserTest, SumsForACardWithoutOffloads) {
  plug_in(vhost::version_1);
  card->offer_buffers();
  EXPECT_FALSE(link->segments());
  send_segment(ByteString(5000));  // No one buffer holds it.
  send_segment({1, 2, 3});
  const ByteString message = next_message();
  EXPECT_EQ(message.back(), 3);
  EXPECT_TRUE(engine::checksums_hold(packet_in(message)));
}

TEST_F(VhostUserTest, ARingThatMakesNoSenseEndsTheLink) {
  // An address, and then a length, flags and the next descriptor.
  constexpr std::uint64_t has_next = std::uint64_t{1} << 32U;
  for (const auto& descriptor :
       std::to_array<std::array<std::uint64_t, 2>>({{1U << 30U, 10},
                                                    {UINT64_MAX - 4, 10},
                                                    {0, UINT32_MAX},
                                                    {0, has_next},
                                                    {0, has_next | 64 * has_next << 16U},
                                                    {0, 16 | 4 * has_next}})) {
    plug_in();
    offer_datagram("never seen");
    std::ranges::copy(bytes_of(descriptor), card->rings[vhost::from_guest].descriptors.begin());
    kick();
    EXPECT_THAT(std::exchange(seen, {}), testing::ElementsAre("broken"))
        << descriptor[0] << ' ' << descriptor[1];
  }
}

}  // namespace pvisor
