#include "fixture.hpp"

namespace pvisor {

namespace {

/// Fills a run's three flows with requests to `url` that give up, and then wants a flow within ten seconds.
std::string after_three_leave(const std::string& url, const std::string& flags = "") {
  return " --max-flows 3 --allow a.test --allow silent.test sh -c 'for i in 1 2 3; do curl -s -m1 " + flags +
         " " + url + " & done; wait; for i in $(seq 50); do curl -sf a.test/hello && break; sleep 0.2; done'";
}

}  // namespace

TEST_P(EveryDriver, FreesTheFlowOfAClientThatLeftASilentServer) {
  EXPECT_EQ(sh("$RUN" + after_three_leave("a.test:7006")).out, "hello\n");
}

TEST_P(EveryDriver, FreesTheFlowOfAClientThatLeftWhileItWasDialled) {
  EXPECT_EQ(sh("$RUN" + after_three_leave("silent.test")).out, "hello\n");
}

TEST_P(EveryDriver, KeepsTheFlowOfAClientThatOnlyFinishedSending) {
  EXPECT_EQ(out("$RUN --max-flows 1 --allow a.test probe slow_half_close a.test 2.5"), "late\n");
}

TEST_F(SystemTest, TheProxyFreesTheFlowOfAClientThatLeft) {
  for (const char* url : {"a.test:7006", "https://a.test:7006", "silent.test", "https://silent.test"})
    EXPECT_EQ(sh("pvisor run --overlaynet proxy" + after_three_leave(url)).out, "hello\n") << url;
}

TEST_P(HostDrivers, TheGatewayFreesTheFlowOfAClientThatLeft) {
  out(R"(printf '[[gateway.routes]]\nname = "*"\nprovider = "openai"\nupstream = "http://a.test:7006"\n' >route.toml)");
  EXPECT_EQ(
      sh("$RUN --config route.toml" + after_three_leave("$OPENAI_BASE_URL/x", "-H Api-Key:$OPENAI_API_KEY"))
          .out,
      "hello\n");
  EXPECT_EQ(counters()["model_calls"], 3);
}

}  // namespace pvisor
