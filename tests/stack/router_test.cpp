#include <unistd.h>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "fakes/fakes.hpp"

namespace pvisor {

using namespace std::chrono_literals;
using engine::DnsCode;
using engine::Segment;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

MATCHER(IsSynAck, "") { return arg.flags == (Segment::syn | Segment::ack); }
MATCHER(IsReset, "") { return arg.has(Segment::rst); }
MATCHER_P(Carries, text, "") { return as_text(arg.payload) == text; }

class RouterTest : public testing::Test {
 protected:
  static Limits small_limits() { return {.flows = 3, .dns_names = 3, .pending_queries = 2}; }

  Segment syn(IpAddress server, std::uint16_t port, std::uint16_t from = 40000) {
    route_ = {{guest_network::guest, from}, {server, port}};
    sent_ = 1001;
    return {.route = route_,
            .sequence = 1000,
            .flags = Segment::syn,
            .window = 65535,
            .mss = 1460,
            .window_scale = 7};
  }

  /// Completes a handshake, and returns the server's end.
  Fd open(std::uint16_t from = 40000) {
    guest.send(syn(guest.resolve("a.test").second.value(), 443, from));
    Fd server = run.connector->succeed();
    received_ = guest.segments().at(0).sequence + 1;
    say("");
    return server;
  }

  void say(std::string_view text, int more_flags = 0, std::uint16_t window = 512) {
    guest.send({route_,
                sent_,
                received_,
                static_cast<std::uint8_t>(Segment::ack | more_flags),
                window,
                {},
                {},
                as_bytes(text)});
    sent_ += static_cast<std::uint32_t>(text.size()) + ((more_flags & Segment::fin) != 0 ? 1 : 0);
  }

  /// What the router sent in order, with "$" for a FIN. It is not yet acknowledged.
  std::string hear() {
    std::string text;
    for (const Segment& segment : guest.segments()) {
      if (segment.sequence != received_) continue;
      text.append(as_text(segment.payload)).append(segment.has(Segment::fin) ? "$" : "");
      received_ += static_cast<std::uint32_t>(segment.payload.size()) + (segment.has(Segment::fin) ? 1 : 0);
    }
    return text;
  }

  /// Likewise for the server.
  static std::string arrived_at(const Fd& server) {
    std::string text;
    std::array<char, 65536> chunk;
    ssize_t size = 0;
    while ((size = read(server.get(), chunk.data(), chunk.size())) > 0)
      text.append(chunk.data(), static_cast<std::size_t>(size));
    return size == 0 ? text + "$" : text;
  }

  void wait(Duration time, Duration step = 100ms) {
    for (; time > Duration::zero(); time -= step) fake::pass(run.reactor, step);
  }

  fake::Run run{{"a.test:443", "*.a.test", "a.test:123/udp"}, small_limits()};
  fake::Guest guest{run};
  engine::Route route_;
  std::uint32_t sent_ = 0;
  std::uint32_t received_ = 0;
};

TEST_F(RouterTest, HoldsSynUntilUpstreamConnects) {
  const Segment first = syn(guest.resolve("a.test").second.value(), 443);
  guest.send(first);
  guest.send(first);
  EXPECT_THAT(guest.segments(), IsEmpty());
  ASSERT_EQ(run.connector->pending(), 1U);
  const Fd server = run.connector->succeed();
  EXPECT_THAT(guest.segments(), ElementsAre(IsSynAck()));
}

TEST_F(RouterTest, ResetsAtOnceWhatIsDeniedOrRefused) {
  const IpAddress address = guest.resolve("a.test").second.value();
  for (const Segment& denied : {syn(address, 80), syn(IpAddress::parse("11.77.0.10").value(), 443),
                                syn(IpAddress(address.v4() + 1), 443), syn(guest_network::router, 22)}) {
    guest.send(denied);
    EXPECT_THAT(guest.segments(), ElementsAre(IsReset()));
  }
  EXPECT_THAT(run.connector->dialled, IsEmpty());
  guest.send(syn(address, 443));
  run.connector->fail();
  EXPECT_THAT(guest.segments(), ElementsAre(IsReset()));
  EXPECT_EQ(run.counters().policy_denied, 4U);
  EXPECT_EQ(run.counters().failures, 1U);
}

TEST_F(RouterTest, DialsOnlyAddressesThatItHasJustChecked) {
  run.resolver->addresses = {"10.0.0.1", "11.77.0.10"};
  const IpAddress address = guest.resolve("a.test").second.value();
  run.resolver->addresses = {"127.0.0.1"};
  guest.send(syn(address, 443));
  EXPECT_THAT(run.connector->dialled, ElementsAre(Endpoint{IpAddress::parse("11.77.0.10").value(), 443}));
  EXPECT_EQ(run.resolver->asked.size(), 1U);

  wait(31s, 1s);
  guest.send(syn(address, 443, 40001));
  EXPECT_THAT(guest.segments(), ElementsAre(IsReset()));
  EXPECT_EQ(run.connector->dialled.size(), 1U);
  EXPECT_EQ(guest.resolve("a.test").second, address);
}

TEST_F(RouterTest, DialsAFakeIpAliasAndSaysThatTheAddressWasHidden) {
  run.resolver->addresses = {"198.18.7.7"};
  const Fd server = open();
  EXPECT_THAT(run.ledger.take_lines(), HasSubstr(R"("address":"198.18.7.7","address_hidden":true)"));
}

TEST_F(RouterTest, GivesNoSlotOrLookupToADeniedName) {
  EXPECT_EQ(guest.resolve("b.test").first, DnsCode::no_such_name);
  EXPECT_THAT(run.resolver->asked, IsEmpty());
  EXPECT_EQ(guest.resolve("missing.a.test").first, DnsCode::no_such_name);
  for (const char* name : {"1.a.test", "2.a.test", "3.a.test", "1.A.TEST"})
    EXPECT_EQ(guest.resolve(name).first, DnsCode::ok) << name;
  EXPECT_EQ(guest.resolve("4.a.test").first, DnsCode::server_failure);
}

TEST_F(RouterTest, RefusesLookupsPastTheirLimit) {
  for (const char* name : {"slow1.a.test", "slow2.a.test"})
    guest.send_datagram({{guest_network::guest, 1}, {guest_network::router, 53}}, fake::dns_query(name));
  EXPECT_EQ(guest.resolve("a.test").first, DnsCode::server_failure);
  EXPECT_THAT(run.ledger.take_lines(), HasSubstr("dns-limit"));
}

TEST_F(RouterTest, CountsWaitingSynsAgainstTheFlowLimit) {
  const IpAddress address = guest.resolve("a.test").second.value();
  for (std::uint16_t port = 1; port <= 4; ++port) guest.send(syn(address, 443, port));
  EXPECT_THAT(guest.segments(), ElementsAre(IsReset()));
  EXPECT_THAT(run.ledger.take_lines(), HasSubstr("flow-limit"));
  run.connector->fail();
  guest.send(syn(address, 443, 5));
  EXPECT_EQ(run.connector->pending(), 3U);
}

TEST_F(RouterTest, PassesAHalfCloseEachWayAndReusesThePortAtOnce) {
  for (int round = 0; round < 2; ++round) {
    Fd server = open();
    say("question", Segment::fin);
    EXPECT_EQ(arrived_at(server), "question$");
    write_all(server.get(), "answer");
    server.reset();
    EXPECT_EQ(hear(), "answer$");
    say("");
    EXPECT_EQ(run.flows(), 0U);
  }
}

TEST_F(RouterTest, SurvivesHoursOfSilenceAndPassesASingleByteAtOnce) {
  const Fd server = open();
  wait(12h, 1min);
  EXPECT_THAT(guest.segments(), IsEmpty());
  write_all(server.get(), "x");
  EXPECT_THAT(guest.segments(), ElementsAre(Carries("x")));
  say("\1");
  EXPECT_EQ(arrived_at(server), "\1");
}

TEST_F(RouterTest, AQuickReplyCarriesItsAckAndItsFin) {
  Fd server = open();
  say("\1ping");
  EXPECT_EQ(arrived_at(server), "\1ping");
  write_all(server.get(), "pong");
  server.reset();
  const auto segments = guest.segments();
  ASSERT_THAT(segments, ElementsAre(Carries("pong")));
  EXPECT_TRUE(segments[0].has(Segment::fin));
  EXPECT_EQ(segments[0].acknowledged, sent_);
}

TEST_F(RouterTest, AGuestThatWaitsForAnAckHasItWithinTwoMilliseconds) {
  const Fd server = open();
  say("\1head");
  wait(2ms, 1ms);
  EXPECT_EQ(guest.segments().at(0).acknowledged, sent_);
  say("body");
  EXPECT_EQ(guest.segments().at(0).acknowledged, sent_);
}

TEST_F(RouterTest, LosesNothingToAGuestThatIsPausedForAnHour) {
  Fd server = open();
  say("", Segment::fin);
  write_all(server.get(), "tail");
  server.reset();
  wait(1h);
  guest.packets();  // None of these arrived.
  wait(10s);
  EXPECT_EQ(hear(), "tail$");
}

TEST_F(RouterTest, WaitsAnHourForAClosedWindow) {
  const Fd server = open();
  say("", 0, 1);
  write_all(server.get(), std::string(128, 'a'));
  EXPECT_EQ(hear().size(), 128U);
  say("", 0, 0);
  write_all(server.get(), "later");
  wait(1h);
  EXPECT_THAT(guest.segments(), testing::Each(testing::Not(IsReset())));
  say("");
  EXPECT_EQ(hear(), "later");
}

TEST_F(RouterTest, SurvivesAGuestThatAcceptsTheLastByteAsAProbe) {
  const Fd server = open();
  say("", 0, 0);
  write_all(server.get(), "x");
  wait(1s);
  EXPECT_EQ(hear(), "x");
  say("", 0, 0);
  wait(1s);
  EXPECT_EQ(run.flows(), 1U);
}

TEST_F(RouterTest, ClosesItsWindowWhileTheUpstreamTakesNothing) {
  const Fd server = open();
  const std::string piece(1400, '\1');
  std::size_t accepted = 0;
  say("\1");
  wait(2ms);
  accepted += 1;
  for (std::uint32_t window = 65535; window >= piece.size(); accepted += piece.size()) {
    say(piece);
    window = std::uint32_t{guest.segments().back().window} << 6U;
    ASSERT_LT(window, 1000U * 1460);  // What a tap device can queue.
    ASSERT_LT(accepted, 2'000'000U);
  }
  std::size_t delivered = 0;
  for (int turn = 0; turn < 100; ++turn, fake::settle(run.reactor)) delivered += arrived_at(server).size();
  EXPECT_EQ(delivered, accepted);
  EXPECT_GT(guest.segments().back().window, 1000);
}

TEST_F(RouterTest, LetsGoOfAHalfClosedFlowThatTheGuestHasForgotten) {
  const Fd server = open();
  say("", Segment::fin);
  guest.packets();
  wait(31s, 1s);
  guest.send(engine::reset_for(guest.segments().at(0)));
  EXPECT_EQ(run.flows(), 0U);
}

TEST_F(RouterTest, AsksAgainForAResetThatWasLostAsTheGuestExited) {
  const Fd server = open();
  guest.stack->workload_exited();
  run.core.context.flows.finish([] {});
  wait(1s);
  guest.send(engine::reset_for(guest.segments().at(0)));
  EXPECT_EQ(run.flows(), 0U);
  EXPECT_EQ(run.counters().undelivered_flows, 0U);
}

TEST_F(RouterTest, DeliversWhatAVanishedGuestSent) {
  const Fd server = open();
  say("\1last words", Segment::fin);
  guest.socket.reset();
  bool finished = false;
  run.core.context.flows.finish([&] { finished = true; });
  wait(1s);
  EXPECT_FALSE(finished);
  EXPECT_EQ(arrived_at(server), "\1last words$");
  wait(1s);
  EXPECT_TRUE(finished);
}

TEST_F(RouterTest, CutsAFlowWhoseHelloNamesAnotherHost) {
  const Fd server = open();
  say(as_text(fake::client_hello("b.test")));
  EXPECT_THAT(guest.segments(), ElementsAre(IsReset()));
  EXPECT_EQ(arrived_at(server), "$");
}

TEST_F(RouterTest, CarriesUdpByRuleUntilItIsIdle) {
  const IpAddress address = guest.resolve("a.test").second.value();
  guest.send_datagram({{guest_network::guest, 9}, {address, 443}}, as_bytes("quic"));
  EXPECT_EQ(guest.packets().at(0).protocol, engine::Protocol::icmp);
  guest.send_datagram({{guest_network::guest, 9}, {address, 123}}, as_bytes("time?"));
  const Fd server = run.connector->succeed();
  EXPECT_EQ(arrived_at(server), "time?");
  write_all(server.get(), "noon");
  EXPECT_EQ(as_text(engine::parse_udp(guest.packets().at(0))->payload), "noon");
  wait(61s, 1s);
  EXPECT_EQ(run.flows(), 0U);
}

TEST_F(RouterTest, CountsAndDropsWhatItDoesNotCarry) {
  const IpAddress address = guest.resolve("a.test").second.value();
  ByteString damaged = fake::packet_of(syn(address, 443));
  damaged.back() ^= 1U;
  Segment forged = syn(address, 443);
  forged.route.source.address = guest_network::router;
  const ByteString ping =
      fake::packet_of(engine::Headers::icmp(guest_network::guest, address, 8, 0, 1, 0), {});
  for (const ByteString& packet : {damaged, fake::packet_of(forged), ping, ByteString{0x60, 0, 0, 0}})
    guest.send_bytes(fake::frame_of(packet));
  EXPECT_EQ(run.counters().unsupported_packets, 4U);
  EXPECT_THAT(run.connector->dialled, IsEmpty());
  const auto replies = guest.packets();
  ASSERT_EQ(replies.size(), 1U);
  EXPECT_EQ(replies[0].payload[0], 3) << "an ICMP error, for the ping";
}

}  // namespace pvisor
