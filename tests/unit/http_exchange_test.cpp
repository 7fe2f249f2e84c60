#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "pvisor/engine/http/exchange.hpp"
#include "pvisor/url/url.hpp"

namespace pvisor::engine {
namespace {

using testing::EndsWith;

/// Passes each byte of the body on one piece late, with one letter changed.
class DelayingFilter final : public HttpFilter {
 public:
  DelayingFilter(char from, char to) : from_(from), to_(to) {}
  void on_response_body(BodyPiece& piece) override {
    std::ranges::replace(piece.edit(), from_, to_);
    held_.swap(piece.edit());
  }
  std::string on_response_end() override { return held_; }

 private:
  char from_;
  char to_;
  std::string held_;
};

class WithholdingFilter final : public HttpFilter {
  bool on_response_head(HttpHead& /*head*/) override { return false; }
};

class ExchangeTest : public testing::Test {
 protected:
  using State = Exchange::State;

  Exchange start() { return {request_, std::move(filters_), to_client_}; }
  std::string_view at_client() const { return as_text(to_client_.front()); }

  HttpHead request_{.method = "GET", .target = "/", .fields = {{"Host", "a.test"}}, .keep_alive = true};
  FilterChain filters_;
  ByteQueue to_client_;
};

TEST_F(ExchangeTest, DropsHopFieldsButNeverTheHost) {
  request_.fields.insert(
      request_.fields.end(),
      {{"Connection", "X-Hop, Host"}, {"X-Hop", "1"}, {"Proxy-Authorization", "x"}, {"X-End", "2"}});
  const Exchange exchange = start();
  EXPECT_EQ(as_text(exchange.to_origin.front()), "GET / HTTP/1.1\r\nHost: a.test\r\nX-End: 2\r\n\r\n");
}

TEST_F(ExchangeTest, ReadsAResponseThatComesAByteAtATime) {
  const std::string response = "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhello";
  Exchange exchange = start();
  exchange.request_end();
  exchange.to_origin = {};  // It has been sent.
  for (const char& byte : response) exchange.from_origin(as_bytes(std::string_view(&byte, 1)));
  EXPECT_EQ(at_client(), response);
  EXPECT_EQ(exchange.state(), State::complete);
  EXPECT_TRUE(exchange.origin_may_stay());
}

TEST_F(ExchangeTest, ChunksABodyThatEndsWithItsConnection) {
  Exchange exchange = start();
  exchange.request_end();
  exchange.from_origin(as_bytes("HTTP/1.0 200 OK\r\n\r\nhello"));
  exchange.origin_closed();
  EXPECT_THAT(at_client(), EndsWith("\r\n\r\n5\r\nhello\r\n0\r\n\r\n"));
  EXPECT_TRUE(exchange.client_may_stay());
  EXPECT_FALSE(exchange.origin_may_stay());
}

TEST_F(ExchangeTest, NeverEndsABodyThatWasCutShort) {
  Exchange exchange = start();
  exchange.from_origin(as_bytes("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nhello\r\n"));
  exchange.origin_closed();
  EXPECT_EQ(exchange.state(), State::broken);
  EXPECT_THAT(at_client(), EndsWith("hello\r\n"));
}

TEST_F(ExchangeTest, GoesOnAfterAnInterimResponse) {
  Exchange exchange = start();
  exchange.from_origin(as_bytes("HTTP/1.1 100 Continue\r\n\r\n"));
  EXPECT_EQ(at_client(), "HTTP/1.1 100 Continue\r\n\r\n");
  EXPECT_EQ(exchange.state(), State::awaiting_head);
}

TEST_F(ExchangeTest, ExpectsNoBodyAfterAHeadRequest) {
  request_.method = "HEAD";
  Exchange exchange = start();
  exchange.from_origin(as_bytes("HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n"));
  EXPECT_EQ(exchange.state(), State::complete);
}

constexpr std::string_view upgrade_and_frame =
    "HTTP/1.1 101 OK\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\nframe";

TEST_F(ExchangeTest, HandsBackWhatFollowsAnUpgrade) {
  request_.upgrade = true;
  request_.set("Upgrade", "websocket");
  Exchange exchange = start();
  EXPECT_EQ(as_text(exchange.from_origin(as_bytes(upgrade_and_frame))), "frame");
  EXPECT_EQ(exchange.state(), State::upgraded);
}

TEST_F(ExchangeTest, RefusesAnUpgradeThatWasNotAskedFor) {
  Exchange exchange = start();
  exchange.from_origin(as_bytes(upgrade_and_frame));
  EXPECT_EQ(exchange.state(), State::broken);
  EXPECT_EQ(at_client(), "");
}

TEST_F(ExchangeTest, PassesWhatOneFilterHeldBackThroughTheNext) {
  filters_.push_back(std::make_unique<DelayingFilter>('a', 'b'));
  filters_.push_back(std::make_unique<DelayingFilter>('b', 'c'));
  Exchange exchange = start();
  for (const char* piece : {"HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\na1", "a2", "a3"})
    exchange.from_origin(as_bytes(piece));
  EXPECT_THAT(at_client(), EndsWith("\r\n\r\nc1c2c3"));
}

TEST_F(ExchangeTest, AFilterCanWithholdTheResponse) {
  filters_.push_back(std::make_unique<WithholdingFilter>());
  Exchange exchange = start();
  exchange.from_origin(as_bytes("HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhello"));
  EXPECT_EQ(exchange.state(), State::broken);
  EXPECT_EQ(at_client(), "");
}

TEST(BasicAuthorization, PadsEveryLength) {
  EXPECT_EQ(basic_authorization("a:b"), "Basic YTpi");
  EXPECT_EQ(basic_authorization("a:bc"), "Basic YTpiYw==");
  EXPECT_EQ(basic_authorization("a:\xc3\xbf\xff"), "Basic YTrDv/8=");
}

}  // namespace
}  // namespace pvisor::engine
