#include "fixture.hpp"

namespace pvisor {

TEST_P(EveryDriver, ServesItsOwnLoopbackAndListsInterfaces) {
  const Results shown = results(R"($RUN sh -c '
    echo @@ servers inside; probe inner_server
    echo @@ interfaces; musl-probe interfaces && node -p "os.networkInterfaces().lo[0].address"')");
  EXPECT_EQ(shown["servers inside"], "ok ok ok\n");
  EXPECT_EQ(shown["interfaces"], "127.0.0.1\n");
}

TEST_P(EveryDriver, ReachesTheHostsLocalhostOnlyOnTheNamedPorts) {
  const Results shown(sh(R"(source serve_on_localhost.sh
    $RUN --allow localhost:9001 --allow localhost:9002 sh -c '
      for port in 9001 9002 9003; do echo @@ $port; curl -s localhost:$port/hello || echo closed; done')"));
  EXPECT_EQ(shown["9001"], "hello\n") << "a named port, served over IPv4";
  EXPECT_EQ(shown["9002"], "hello\n") << "a named port, served over IPv6";
  EXPECT_EQ(shown["9003"], "closed\n") << "a port that no rule names";
}

TEST_F(SystemTest, UnderTheBrokerAWildcardBindLandsOnLoopback) {
  const std::string serve_and_fetch = R"( python3 -m http.server -d $WORLD/www 9005 &>/dev/null &
    await listening 9005
    echo @@ from loopback; curl -s 127.0.0.1:9005/hello
    echo @@ from afar; in_far curl -s 11.77.0.1:9005/hello || echo closed
    kill $!; wait)";
  const Results without_pvisor = results_as_root(serve_and_fetch);
  EXPECT_EQ(without_pvisor["from loopback"], "hello\n");
  EXPECT_EQ(without_pvisor["from afar"], "hello\n");
  const Results under_broker = results_as_root("PVISOR_DRIVER=seccomp pvisor run" + serve_and_fetch);
  EXPECT_EQ(under_broker["from loopback"], "hello\n");
  EXPECT_EQ(under_broker["from afar"], "closed\n");
}

}  // namespace pvisor
