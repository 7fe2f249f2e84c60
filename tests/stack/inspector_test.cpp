#include <gtest/gtest.h>

#include "fakes/fakes.hpp"

namespace pvisor {
namespace {

/// How many bytes of `stream` pass when it comes `piece` at a time. Only a.test may be named.
std::size_t passed(engine::Inspector& inspector, std::string_view stream, std::size_t piece) {
  for (std::size_t at = 0; at < stream.size(); at += piece) {
    if (!inspector.from_client(as_bytes(stream.substr(at, piece)))) return at;
  }
  return stream.size();
}

engine::Inspector make_inspector() {
  return engine::Inspector([](const engine::Claim& claim) { return claim.host == "a.test"; });
}

void expect_verdict(std::string_view stream, bool allowed) {
  for (const std::size_t piece : {1U, 2U, 7U, 100'000U}) {
    engine::Inspector inspector = make_inspector();
    EXPECT_EQ(passed(inspector, stream, piece) == stream.size(), allowed)
        << printable(stream.substr(0, 120)) << " in pieces of " << piece;
  }
}

std::string in_records_of(std::size_t size, const ByteString& hello) {
  Writer records;
  for (Bytes rest = Bytes(hello).subspan(5); !rest.empty();
       rest = rest.subspan(std::min(size, rest.size()))) {
    records.u8(22).u16(0x301).u16(std::min(size, rest.size())).bytes(rest.first(std::min(size, rest.size())));
  }
  return std::string(as_text(records.take()));
}

TEST(Inspector, GivesAHelloTheSameVerdictHoweverItIsSplit) {
  using namespace std::string_view_literals;
  for (const std::size_t record : {1U, 300U, 16'000U}) {
    for (const std::string_view name : {"a.test"sv, ""sv})
      expect_verdict(in_records_of(record, fake::client_hello(name, 2000)), true);
    for (const std::string_view name : {"b.test"sv, "a.test\0.b.test"sv, "b.test\r\na.test"sv})
      expect_verdict(in_records_of(record, fake::client_hello(name, 2000)), false);
  }
}

TEST(Inspector, FollowsEveryRequestOnAConnection) {
  const std::string get = "GET / HTTP/1.1\r\nHost: a.test:80\r\n\r\n";
  const std::string other = "GET / HTTP/1.1\r\nHost: b.test\r\n\r\n";
  const std::string post = "POST / HTTP/1.1\r\nHost: a.test\r\n";
  const std::string with_length = post + "Content-Length: 32\r\n\r\n" + other;
  const std::string chunked =
      post + "Transfer-Encoding: chunked\r\n\r\n20;x=y\r\n" + other + "\r\n0\r\nTrailer: 1\r\n\r\n";
  for (const std::string& before :
       {get, with_length, chunked, post + "Transfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
        std::string("\r\n\n")}) {
    expect_verdict(before + get, true);
    expect_verdict(before + other, false);
  }
}

TEST(Inspector, RefusesWhatServersCouldReadTwoWays) {
  for (const char* request :
       {"GET http://b.test/ HTTP/1.1\r\nHost: a.test\r\n\r\n",
        "GET / HTTP/1.1\r\nHost: a.test\r\nhost: b.test\r\n\r\n", "GET / HTTP/1.1\nHost: b.test\n\n",
        "GET / HTTP/1.1\r\nHost : b.test\r\n\r\n", "GET  /  HTTP/1.1\r\nHost: b.test\r\n\r\n",
        "get / http/1.1\r\nHost: b.test\r\n\r\n",
        "POST / HTTP/1.1\r\nHost: a.test\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n",
        "CONNECT b.test:443 HTTP/1.1\r\n\r\n", "GET /\r\nHost: b.test\r\n\r\n",
        "POST / HTTP/1.1\r\nHost: a.test\r\nTransfer-Encoding: chunked\r\n\r\n1;a=\"\nx\"\r\nx\r\n"}) {
    expect_verdict(request, false);
  }
  expect_verdict("GET / HTTP/1.1\r\nX: " + std::string(70'000, 'x'), false);
}

TEST(Inspector, StopsOnlyOnceTheServerAgreesToAnUpgrade) {
  for (const std::string status : {"101", "200"}) {
    engine::Inspector inspector = make_inspector();
    ASSERT_TRUE(inspector.from_client(
        as_bytes("GET / HTTP/1.1\r\nHost: a.test\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")));
    inspector.from_server(as_bytes("HTTP/1.1 " + status + " Fine\r\nContent-Length: 0\r\n\r\n"));
    EXPECT_EQ(inspector.from_client(as_bytes("GET / HTTP/1.1\r\nHost: b.test\r\n\r\n")), status == "101");
  }
}

TEST(Inspector, RefusesAnHttp2PrefaceThatBeganBeforeTheServerAgreed) {
  engine::Inspector inspector = make_inspector();
  ASSERT_TRUE(inspector.from_client(
      as_bytes("GET / HTTP/1.1\r\nHost: a.test\r\nConnection: Upgrade\r\nUpgrade: h2c\r\n\r\nPRI * HTTP")));
  inspector.from_server(as_bytes("HTTP/1.1 101 Fine\r\n\r\n"));
  EXPECT_FALSE(inspector.from_client(as_bytes("/2.0\r\n\r\nSM\r\n\r\n")));
}

TEST(Inspector, LeavesMongoDbMessagesOfEverySizeAlone) {
  for (std::uint32_t size = 16; size < 2000; ++size) {
    for (const std::uint32_t request : {1U, 2U, 0x100U, 0x101U, 0x1ffU, 0x10105U, 0x7fff0120U}) {
      const std::array<std::uint32_t, 4> header{size, request, 0, 2013};
      std::string message(as_text(bytes_of(header)));
      message.resize(size, 'x');
      engine::Inspector inspector = make_inspector();
      ASSERT_EQ(passed(inspector, message + message, size), 2 * size) << size << " " << request;
    }
  }
}

TEST(Inspector, JudgesAHelloWhateverVersionsItGives) {
  ByteString hello = fake::client_hello("b.test");
  hello[1] = hello[9] = 1;
  expect_verdict(as_text(hello), false);
}

TEST(Inspector, JudgesAHelloThatAnUnknownRecordInterrupts) {
  std::string records = in_records_of(1, fake::client_hello("b.test"));
  expect_verdict(records.insert(6, std::string("\x63\3\3\0\1x", 6)), false);
}

TEST(Inspector, RefusesAHelloThatIsMalformed) {
  ByteString hello = fake::client_hello("a.test");
  hello[43] = 200;  // The length of the session.
  expect_verdict(as_text(hello), false);
}

TEST(Inspector, LeavesOtherProtocolsAlone) {
  using namespace std::string_view_literals;
  for (const std::string_view stream :
       {"SSH-2.0-OpenSSH_9.2\r\n\0\0"sv, "EHLO b.test\r\n"sv, "*1\r\n$4\r\nPING\r\n"sv, "GET key\r\n"sv,
        "get http/key\r\n"sv, "SET key /var/http/x\r\n"sv, "\0\0\0\x08\x04\xd2\x16\x2f"sv})
    expect_verdict(stream, true);
}

}  // namespace
}  // namespace pvisor
