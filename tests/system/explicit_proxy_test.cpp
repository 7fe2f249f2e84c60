#include "fixture.hpp"

namespace pvisor {

/// Runs whose only control is the proxy, which allows a.test.
class ProxyTest : public SystemTest {
 protected:
  void SetUp() override {
    SystemTest::SetUp();
    preamble_ = "RUN='pvisor run --quiet --overlaynet proxy --allow a.test'\n";
  }

  /// The status line with which the proxy answers. The credentials go between `first_line` and `rest`.
  std::string status_for(const std::string& first_line, const std::string& rest = "\\r\\n") {
    return out("$RUN ask_proxy.sh " + shell_quote(first_line) + " " + shell_quote(rest));
  }

  std::string status_for_post(const std::string& rest) {
    return status_for("POST http://a.test:8080/ HTTP/1.1", rest);
  }

  /// `code` is a regular expression.
  static testing::Matcher<const std::string&> HasStatus(const std::string& code) {
    return ContainsRegex("^HTTP/1\\.[01] " + code);
  }
};

TEST_F(ProxyTest, ServesRealTools) {
  if (sh(R"(grep '"version": "7' /usr/share/nodejs/https-proxy-agent/package.json)").code == 0)
    GTEST_SKIP() << "Debian 13's npm sends no password to any proxy";
  const Results shown = results("$RUN use_real_tools.sh");
  EXPECT_EQ(shown["curl"], "hello\nhello\n");
  EXPECT_EQ(shown["git"], "contents\n");
  EXPECT_EQ(shown["npm"], "installed\n");
  EXPECT_EQ(shown["python a.test"], "hello\n");
  EXPECT_EQ(shown["servers inside"], "ok ok ok\n");
  EXPECT_EQ(counters()["absolute_http_requests"], 1);
  EXPECT_GE(counters()["connect_requests"], 4);
}

TEST_F(ProxyTest, ServesNodesOwnFetch) {
  if (sh("node --use-env-proxy -e 0").code != 0)
    GTEST_SKIP() << "this Node is too old to read the proxy variables";
  EXPECT_EQ(out("$RUN node -e 'fetch(\"https://a.test/hello\").then(r => r.text()).then(console.log)'"),
            "hello\n\n");
  EXPECT_EQ(counters()["connect_requests"], 1);
}

TEST_F(ProxyTest, ClaimsNothingAboutARawSocketThatGoesAround) {
  EXPECT_EQ(out("$RUN musl-probe fetch 11.77.0.66 80"), "hello\n");
  const Json run = record();
  EXPECT_EQ(run["network_interception"]["strength"], "cooperative");
  EXPECT_EQ(run["network_interception"]["mode"], "observe");
  EXPECT_EQ(run["network_interception"]["tcp"], false);
  EXPECT_EQ(run["network_interception_metrics"]["requests_seen"], 0);
}

TEST_F(ProxyTest, JudgesEveryHopOfARedirect) {
  EXPECT_EQ(out("$RUN curl -sL a.test/away"), "pvisor: canary.test:80 is denied: not-in-allowlist\n");
  EXPECT_EQ(canary_packets(), 0);
}

TEST_F(ProxyTest, DoesNotTrustLoopback) {
  EXPECT_EQ(out("$RUN curl -s --noproxy '' 127.0.0.1:9/"),
            "pvisor: 127.0.0.1:9 is denied: not-in-allowlist\n");
}

TEST_F(ProxyTest, SaysWhyAnUpstreamFailed) {
  EXPECT_EQ(out("$RUN curl -s a.test:9/"), "pvisor: a.test:9 failed: Connection refused\n");
}

TEST_F(ProxyTest, RefusesAClientWithoutTheRunsCredentials) {
  EXPECT_THAT(lines_of(out("$RUN sh -c 'curl -s -x ${HTTP_PROXY#*@} a.test/hello'")),
              ElementsAre(StartsWith("pvisor: this proxy serves one run")));
}

TEST_F(ProxyTest, RefusesABodyOfAmbiguousLength) {
  EXPECT_THAT(status_for_post(R"(Content-Length: 1\r\n\r\nx)"), HasStatus("200"));
  EXPECT_THAT(status_for_post(R"(Content-Length: 1\r\nContent-Length: 2\r\n\r\nxx)"), HasStatus("400"));
  EXPECT_THAT(status_for_post(R"(Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n)"),
              HasStatus("400"));
}

TEST_F(ProxyTest, RefusesAHeadThatIsTooLarge) {
  EXPECT_THAT(status_for_post(R"(X: %070000d\r\n\r\n)"), HasStatus("431"));
}

TEST_F(ProxyTest, AnswersAConnectAsTheUpstreamDoes) {
  EXPECT_THAT(status_for("CONNECT a.test:80 HTTP/1.1"), HasStatus("200"));
  EXPECT_THAT(status_for("CONNECT a.test:9 HTTP/1.1"), HasStatus("502"));
}

TEST_F(ProxyTest, RefusesAnAmbiguousConnectTarget) {
  for (const std::string target : {"a.test", "a.test:0", "a.test:80/x", "a.test@canary.test:80",
                                   "canary.test\\0.a.test:80", "189595714:80", "013.0115.0.0102:80",
                                   "[2a77::66%%world]:80", "[a.test]:80", "canary.test%%00.a.test:80"}) {
    EXPECT_THAT(status_for("CONNECT " + target + " HTTP/1.1"), HasStatus("4..")) << target;
  }
  EXPECT_EQ(canary_packets(), 0);
}

TEST_F(ProxyTest, StripsHopFieldsAndKeepsConnectionsAlive) {
  const std::string mirrored =
      out(R"($RUN curl -s -w '\n' -H 'Connection: X-Hop' -H 'X-Hop: 1' -H 'X-Kept: 2' \
    -H 'Host: b.test' 'a.test:8080/one?q=|' a.test:8080/two)");
  EXPECT_THAT(mirrored, Not(HasSubstr("hop")));
  EXPECT_THAT(mirrored, Not(HasSubstr("proxy")));
  const auto requests = lines_of(mirrored);
  ASSERT_THAT(requests, SizeIs(2));
  const Json first = Json::parse(requests[0]);
  EXPECT_EQ(first["path"], "/one?q=|");
  EXPECT_EQ(first["host"], "a.test:8080");
  EXPECT_EQ(first["x-kept"], "2");
  EXPECT_EQ(Json::parse(requests[1])["port"], first["port"]) << "both must come over one connection";
}

TEST_F(ProxyTest, DeliversAnUploadWhoseClientExitsAtOnce) {
  const std::string arrived = out(R"(
    $RUN ask_proxy.sh --no-wait 'PUT http://a.test:7005/ HTTP/1.1' 'Content-Length: 20000\r\n\r\n%020000d'
    cat $WORLD/log/overheard)");
  EXPECT_TRUE(arrived.ends_with(std::string(20000, '0'))) << "only " << arrived.size() << " bytes arrived";
}

TEST_F(ProxyTest, PassesAnUpgrade) {
  EXPECT_THAT(status_for("GET http://a.test:7007/ HTTP/1.1",
                         R"(Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Key: x\r\n\r\n)"),
              HasStatus("101"));
}

TEST_F(ProxyTest, PassesTwoGigabytesEachWayInFlatMemory) {
  const Results shown = results(R"(start_daemon; $RUN sh -c '
      echo @@ downloaded; curl -s a.test:8080/zeros/2000000000 | wc -c
      echo @@ uploaded; head -c 2000000000 /dev/zero | curl -s --expect100-timeout 200 -T - a.test:8080/ && echo
      touch done; sleep 60' &
    until test -e done; do kill -0 $!; sleep 0.1; done
    echo @@ peak KiB; daemon_peak_kilobytes)");
  EXPECT_EQ(shown["downloaded"], "2000000000\n");
  EXPECT_EQ(Json::parse(shown["uploaded"])["size"], 2000000000);
  EXPECT_LT(std::stoi(shown["peak KiB"]), 32 * 1024);
}

}  // namespace pvisor
