#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "fakes/fakes.hpp"
#include "pvisor/base/json.hpp"
#include "pvisor/engine/gateway/gateway.hpp"

namespace pvisor {

TEST(Limits, CallsUnderWayKeepABoundedAmountForTheRecord) {
  fake::Run run({});
  std::vector<bool> truncated;
  engine::Gateway gateway(run.core.context, {"id",
                                             {{.upstream = "http://a.test"}},
                                             control::CaptureLevel::full,
                                             "key",
                                             [&](const std::string& line) {
                                               truncated.push_back(Json::parse(line).contains("truncated"));
                                             }});
  const std::string body(std::size_t{32} << 20, 'x');
  const auto call = [&] {
    engine::HttpHead head{.method = "POST", .target = "/openai/v1/chat", .fields = {{"Api-Key", "key"}}};
    auto plan =
        std::get<engine::Forward>(std::get<engine::BufferBody>(gateway.plan(head)).decide(head, body));
    plan.filters.request_body(body);
    return plan;
  };
  std::array under_way{call(), call(), call(), call(), call()};
  for (engine::Forward& each : under_way) each.filters.clear();
  call();
  EXPECT_THAT(truncated, testing::ElementsAre(false, false, false, false, true, false));
}

TEST(Limits, AClientOfTheResolverPastTheLimitIsClosedAndCounted) {
  fake::Run run({}, {.flows = 1});
  std::vector<Fd> clients;
  for (int i = 0; i < 3; ++i) clients.push_back(run.connect(run.core.dispatcher.dns_service()));
  char byte = 0;
  EXPECT_EQ(recv(clients[1].get(), &byte, 1, MSG_DONTWAIT), -1);
  EXPECT_EQ(recv(clients[2].get(), &byte, 1, MSG_DONTWAIT), 0);
  EXPECT_EQ(run.counters().failures, 1U);
}

}  // namespace pvisor
