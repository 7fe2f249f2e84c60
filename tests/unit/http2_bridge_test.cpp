#include <gmock/gmock.h>

#include "pvisor/engine/http2/bridge.hpp"

namespace pvisor::engine {
namespace {

/// A client or an origin, which keeps the names of the last fields that it got.
struct Http2Peer final : Http2Session::Handler {
  using Id = Http2Session::Id;

  explicit Http2Peer(Http2Session::Role role) : session(role, *this) {}
  void on_head(Id /*stream*/, HttpHead head, bool /*ends_stream*/) override {
    names.clear();
    for (const HttpField& field : head.fields) names.push_back(field.name);
  }
  void on_data(Id /*stream*/, Bytes /*data*/) override {}
  void on_end(Id /*stream*/) override { has_ended = true; }
  void on_closed(Id /*stream*/, std::uint32_t /*error*/) override {}
  void on_going_away() override {}
  Http2Session::Outgoing* outgoing(Id /*stream*/) override { return &body; }
  void on_taken(Id /*stream*/, std::size_t /*size*/) override {}

  Http2Session session;
  Http2Session::Outgoing body;
  Strings names;
  bool has_ended = false;
};

Strings trailers_that_arrive(const Strings& names) {
  Http2Peer client(Http2Session::Role::client);
  Http2Peer origin(Http2Session::Role::server);
  Http2Bridge bridge([](HttpHead& /*head*/) { return Forward{{policy::parse_destination("a.test:443")}}; },
                     true, [] {});
  HttpHead trailers;
  for (const std::string& name : names) trailers.fields.push_back({name, "1"});
  client.body = {.has_ended = true, .trailers = trailers};
  client.session.request({.method = "POST", .target = "/", .fields = {{"Host", "a.test"}}}, true, true);
  for (const auto& [from, to] :
       {std::pair(&client.session, &bridge.client()), std::pair(&bridge.origin(), &origin.session)}) {
    ByteQueue frames;
    from->send(frames, SIZE_MAX);
    to->receive(frames.front());
  }
  EXPECT_TRUE(origin.has_ended);
  return origin.names;
}

}  // namespace

TEST(Http2Bridge, ARequestsTrailersCarryNoCredentialAndNoOverride) {
  EXPECT_THAT(trailers_that_arrive({"x-sum", "authorization", "x_api_key", "cookie"}),
              testing::ElementsAre("x-sum"));
  EXPECT_THAT(trailers_that_arrive({"x-http-method-override"}), testing::IsEmpty());
}

}  // namespace pvisor::engine
