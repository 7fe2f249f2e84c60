#include <random>

#include <gtest/gtest.h>

#include "pvisor/engine/message/dns_message.hpp"
#include "pvisor/engine/packet/checksum.hpp"
#include "pvisor/engine/packet/packet.hpp"

namespace pvisor::engine {
namespace {

TEST(Checksum, AgreesWithANaiveSumWhereverTheDataIsCut) {
  std::mt19937 random(1);
  for (int round = 0; round < 500; ++round) {
    ByteString data(random() % (round < 10 ? 65536 : 300));
    std::ranges::generate(data, [&] { return static_cast<std::uint8_t>(round % 5 == 0 ? 255 : random()); });
    std::uint64_t sum = 0;
    for (std::size_t i = 0; i < data.size(); ++i) sum += std::uint64_t{data[i]} << (i % 2 == 0 ? 8U : 0U);
    while (sum > 0xffff) sum = (sum & 0xffffU) + (sum >> 16U);
    const std::size_t cut = random() % (data.size() + 1);
    ASSERT_EQ(Checksum().add(Bytes(data).first(cut)).add(Bytes(data).subspan(cut)).sum(), sum) << round;
  }
}

TEST(Packet, ATruncatedTcpOptionIsRefusedBeforeLwipSeesIt) {
  const Headers headers = Headers::tcp(
      {.route = {{guest_network::guest, 1}, {guest_network::router, 2}}, .flags = Segment::syn, .mss = 1460},
      0);
  ByteString packet(headers.bytes().begin(), headers.bytes().end());
  EXPECT_EQ(parse_tcp(parse_ipv4(packet).value())->mss, 1460);
  for (const std::uint32_t options : {0x01010102U, 0x01010204U, 0x02000000U, 0x02ff0000U}) {
    store_u32(packet, 40, options);
    EXPECT_FALSE(parse_tcp(parse_ipv4(packet).value())) << options;
  }
  EXPECT_FALSE(parse_ipv4(Bytes(packet).first(43)));
}

TEST(Dns, ADotInsideALabelCannotPassForASeparator) {
  const ByteString message = Writer()
                                 .u32(0x100)
                                 .u16(1)
                                 .zeros(6)
                                 .u8(3)
                                 .bytes(as_bytes("A.b"))
                                 .u8(1)
                                 .u8('C')
                                 .u8(0)
                                 .u16(1)
                                 .u16(1)
                                 .take();
  EXPECT_EQ(parse_dns_query(message)->name, "a\\.b.c");
}

TEST(Dns, AReplyTooLargeForUdpSaysSo) {
  const ByteString message =
      Writer().u32(0x100).u16(1).zeros(6).bytes(encode_dns_name("a.test")).u16(16).u16(1).take();
  const DnsAnswer answer{DnsCode::ok, std::vector<DnsRecord>(10, {1, Writer().u8(99).zeros(99).take()})};
  EXPECT_NE(build_dns_reply(parse_dns_query(message).value(), answer, true)[2] & 2U, 0U);
  EXPECT_EQ(parse_dns_answer(build_dns_reply(parse_dns_query(message).value(), answer, false), DnsType::txt)
                ->records.size(),
            10U);
}

}  // namespace
}  // namespace pvisor::engine
