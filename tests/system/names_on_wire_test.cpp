#include "fixture.hpp"

namespace pvisor {

TEST_P(EveryDriver, CutsAnotherTenantsNameBeforeTheServerHasIt) {
  const Results without_pvisor = results("ask_for_another_tenant.sh");
  EXPECT_EQ(without_pvisor["Host field"], "1\n");
  EXPECT_EQ(without_pvisor["absolute URL"], "1\n");
  EXPECT_EQ(without_pvisor["second request"], "2\n");
  EXPECT_EQ(without_pvisor["SNI"], "hello\n");
  EXPECT_EQ(without_pvisor["HTTP/2 authority"], "hello\n");
  EXPECT_THAT(out("cat $WORLD/log/overheard; : >$WORLD/log/overheard"), HasLines(3, HasSubstr("b.test")));

  const Results answered(sh("$RUN --allow a.test ask_for_another_tenant.sh"));
  EXPECT_EQ(answered["Host field"], "0\n");
  EXPECT_EQ(answered["absolute URL"], "0\n");
  EXPECT_EQ(answered["second request"], "1\n");
  EXPECT_EQ(answered["SNI"], "cut\n");
  EXPECT_EQ(answered["HTTP/2 authority"], "cut\n");
  EXPECT_THAT(out("cat $WORLD/log/overheard"), Not(HasSubstr("b.test")));
  EXPECT_THAT(out("pvisor logs --denied"), HasLines(5, ContainsRegex("name +b.test.*name-mismatch")));
}

TEST_P(HostDrivers, DoesNotDelayAServerThatSpeaksFirst) {
  EXPECT_EQ(out("$RUN --allow a.test bash -c 'head -n1 </dev/tcp/a.test/7004'"), "220 ready\n");
}

TEST_P(HostDrivers, HearsAServerThatSpeaksFirstOnTheWebsPort) {
  EXPECT_EQ(as_root(R"(echo 220 ready | in_far timeout 60 nc -Nl 11.77.0.13 443 &
    await in_far sh -c 'ss -Hltn | grep 11.77.0.13:443'
    as_user $RUN --allow 11.77.0.13:443 nc -d 11.77.0.13 443)"),
            "220 ready\n");
}

TEST_P(HostDrivers, PassesHttp2OverTls) {
  EXPECT_EQ(out("$RUN --allow a.test curl -s -w 'HTTP/%{http_version}' --http2 https://a.test/hello"),
            "hello\nHTTP/2");
}

TEST_P(HostDrivers, PassesCleartextHttp2) {
  EXPECT_EQ(out("$RUN --allow a.test curl -s --http2-prior-knowledge http://a.test:81/hello"), "hello\n");
}

TEST_P(HostDrivers, PassesAWebSocketFrameThatLooksLikeHttp) {
  EXPECT_EQ(out(R"($RUN --allow a.test /usr/bin/python3 -c 'if True:
    import asyncio, websockets
    async def exchange():
        socket = await websockets.connect("ws://a.test:7007", close_timeout=0)
        await socket.send("GET frame")
        print(await socket.recv())
    asyncio.run(exchange())')"),
            "GET frame\n");
}

TEST_P(HostDrivers, CarriesABinaryProtocolThatBeginsLikeATlsRecord) {
  EXPECT_EQ(out("$RUN --allow a.test probe echo_bytes a.test 160100000100000000000000d407"), "intact\n");
}

}  // namespace pvisor
