#include "fixture.hpp"

namespace pvisor {

class ProxyTest : public SystemTest {
 protected:
  void SetUp() override {
    SystemTest::SetUp();
    preamble_ = "RUN='pvisor run --quiet --overlaynet proxy --allow a.test'\n";
  }

  /// The status line with which the proxy answers `request`, whose first line is followed by the credentials.
  std::string status_for(const std::string& first_line, const std::string& rest = "\\r\\n") {
    return out(R"($RUN bash -c 'secret=${HTTP_PROXY#*//}; exec 3<>/dev/tcp/127.0.0.1/${HTTP_PROXY##*:}
                  printf "$0\r\nProxy-Authorization: Basic $(printf ${secret%@*} | base64 -w0)\r\n$1" >&3; head -n1 <&3 | cut -c10-12' )" +
               shell_quote(first_line) + " " + shell_quote(rest));
  }
};

TEST_F(ProxyTest, ServesRealTools) {
  EXPECT_EQ(
      out(R"sh($RUN sh -ec 'curl -s http://a.test/hello https://a.test/hello; git clone -q https://a.test/repo.git; cat repo/file
    npm install --silent --no-audit --no-update-notifier --registry https://a.test/npm/ greeting; node node_modules/greeting
    python3 -c "import urllib.request as u; print(u.urlopen(\"https://a.test/hello\").read().decode(), end=\"\")"; probe inner_server')sh"),
      "hello\nhello\ncontents\ninstalled\nhello\nok ok ok\n");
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

TEST_F(ProxyTest, JudgesEveryHopAndTrustsNeitherLoopbackNorStrangers) {
  EXPECT_EQ(
      out(R"($RUN sh -c 'curl -sL a.test/away; curl -s --noproxy "" 127.0.0.1:9/; curl -s a.test:9/; curl -s -x ${HTTP_PROXY#*@} a.test/hello | cut -c1-33')"),
      "pvisor: canary.test:80 is denied: not-in-allowlist\npvisor: 127.0.0.1:9 is denied: not-in-allowlist\n"
      "pvisor: a.test:9 failed: Connection refused\npvisor: this proxy serves one run\n");
  EXPECT_EQ(canary_packets(), 0);
}

TEST_F(ProxyTest, RefusesAmbiguousRequests) {
  const std::string post = "POST http://a.test:8080/ HTTP/1.1";
  EXPECT_EQ(status_for(post, R"(Content-Length: 1\r\n\r\nx)"), "200\n");
  EXPECT_EQ(status_for(post, R"(Content-Length: 1\r\nContent-Length: 2\r\n\r\nxx)"), "400\n");
  EXPECT_EQ(status_for(post, R"(Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n)"), "400\n");
  EXPECT_EQ(status_for(post, R"(X: %070000d\r\n\r\n)"), "431\n");
  EXPECT_EQ(status_for("CONNECT a.test:80 HTTP/1.1"), "200\n");
  EXPECT_EQ(status_for("CONNECT a.test:9 HTTP/1.1"), "502\n");
  for (const std::string target : {"a.test", "a.test:0", "a.test:80/x", "a.test@canary.test:80",
                                   "canary.test\\0.a.test:80", "189595714:80", "013.0115.0.0102:80",
                                   "[2a77::66%%world]:80", "[a.test]:80", "canary.test%%00.a.test:80"}) {
    EXPECT_THAT(status_for("CONNECT " + target + " HTTP/1.1"), testing::StartsWith("4")) << target;
  }
  EXPECT_EQ(canary_packets(), 0);
}

TEST_F(ProxyTest, StripsHopFieldsAndKeepsConnectionsAlive) {
  const std::string shown = out(
      R"($RUN curl -s -w '\n' -H 'Connection: X-Hop' -H 'X-Hop: 1' -H 'X-Kept: 2' -H 'Host: b.test' 'a.test:8080/one?q=|' a.test:8080/two)");
  const auto lines = split(shown, "\n");
  ASSERT_EQ(lines.size(), 2U);
  const Json first = Json::parse(lines[0]);
  EXPECT_EQ(first["path"], "/one?q=|");
  EXPECT_EQ(first["host"], "a.test:8080");
  EXPECT_EQ(first["x-kept"], "2");
  EXPECT_THAT(shown, AllOf(Not(HasSubstr("hop")), Not(HasSubstr("proxy"))));
  EXPECT_EQ(Json::parse(lines[1])["port"], first["port"]);
}

TEST_F(ProxyTest, DeliversAnUploadWhoseClientExitsAtOnce) {
  EXPECT_EQ(out(R"($RUN bash -c 'secret=${HTTP_PROXY#*//}; exec 3<>/dev/tcp/127.0.0.1/${HTTP_PROXY##*:}
    printf "PUT http://a.test:7005/ HTTP/1.1\r\nProxy-Authorization: Basic $(printf ${secret%@*} | base64 -w0)\r\nContent-Length: 20000\r\n\r\n%020000d" >&3'
    tr -cd 0 <$WORLD/log/overheard | tail -c 20000 | wc -c)"),
            "20000\n");
}

TEST_F(ProxyTest, PassesAnUpgrade) {
  EXPECT_EQ(status_for("GET http://a.test:7007/ HTTP/1.1",
                       R"(Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Key: x\r\n\r\n)"),
            "101\n");
}

TEST_F(ProxyTest, PassesTwoGigabytesEachWayInFlatMemory) {
  const std::string shown = out(R"(start_daemon; $RUN sh -c 'curl -s a.test:8080/zeros/2000000000 | wc -c
                                   head -c 2000000000 /dev/zero | curl -s --expect100-timeout 200 -T - a.test:8080/ | grep -o "size.: [0-9]*"'; daemon_kilobytes VmHWM)");
  EXPECT_THAT(shown, testing::StartsWith("2000000000\nsize\": 2000000000\n"));
  EXPECT_LT(std::stoi(std::string(split(shown, "\n").back())), 32 * 1024);
}

/// tinyproxy in the far namespace, where the world's DNS knows one name more. Nothing else may leave.
constexpr auto behind_parent = R"(
  printf 'Port 3128\nListen 11.77.0.10\nBasicAuth me pa55word\nLogLevel Connect\n' >tinyproxy.conf
  printf '11.77.0.10 inner.test\n' >far-hosts
  in_far sh -c 'mount --bind far-hosts /etc/hosts; exec tinyproxy -d -c tinyproxy.conf' >tinyproxy.log 2>&1 & await nc -z 11.77.0.10 3128
  nft 'table ip only_proxy { chain output { type filter hook output priority 0; ip daddr 11.77.0.0/24 tcp dport != 3128 counter reject; }; }'
  trap 'nft delete table ip only_proxy' EXIT
  export HTTPS_PROXY=http://me:pa55word@11.77.0.10:3128
)";

TEST_P(EveryDriver, SendsEveryFlowThroughTheParentProxy) {
  EXPECT_EQ(as_root(std::string(behind_parent) + R"(
    as_user $RUN --allow a.test --allow inner.test sh -c 'env | grep -ci proxy; curl -s http://a.test/hello https://a.test/hello inner.test/hello
      echo | openssl s_client -noservername -connect a.test:443 2>/dev/null | grep -c ^subject; bash -c "head -n1 </dev/tcp/a.test/7004"'
    nft list table ip only_proxy | grep -o 'packets [0-9]*'; grep -c 'CONNECT a.test:' tinyproxy.log; pvisor logs | grep -c 'connect inner.test:80 via'
    grep -rc pa55word ~/.local/state/pvisor/runs/*/*.json* | grep -vc :0 || true)"),
            "0\nhello\nhello\nhello\n1\n220 ready\npackets 0\n4\n1\n0\n");
}

TEST_F(SystemTest, AParentProxyThatRefusesIsAClearFailure) {
  EXPECT_EQ(as_root(std::string(behind_parent) + R"(
    HTTPS_PROXY=http://me:wrong@11.77.0.10:3128 pvisor run --allow a.test probe echo a.test || pvisor logs | grep -c 'failed.*parent proxy.*40[17]'
    pvisor run --policy internet probe echo inner.test || true
    NO_PROXY=.a.test pvisor run --allow a.test probe echo a.test || { nft list table ip only_proxy | grep -q 'packets [1-9]' && echo direct; }
    HTTPS_PROXY=socks5://11.77.0.10 pvisor run true 2>&1 | grep -c 'HTTPS_PROXY is not a proxy')"),
            "ECONNREFUSED\n1\nunknown\nECONNREFUSED\ndirect\n1\n");
}

}  // namespace pvisor
