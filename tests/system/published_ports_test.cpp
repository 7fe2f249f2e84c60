#include "fixture.hpp"

namespace pvisor {

TEST_F(SystemTest, PublishesAPortOnTheHostsLoopbackOnly) {
  const std::string listeners = out(R"(
    pvisor run --publish auto python3 -m http.server -d $WORLD/www -b 127.0.0.1 9010 &>/dev/null &
    await curl -sf localhost:9010/hello; ss -Hltn 'sport = 9010' | awk '{print $4}'; kill $!; wait)");
  EXPECT_THAT(lines_of(listeners), testing::UnorderedElementsAre("127.0.0.1:9010", "[::1]:9010"));
}

TEST_F(SystemTest, PublishesNoPortUnlessAsked) {
  const Outcome outcome = sh(R"(pvisor run bash -c 'source $WORLD/kit/prelude.sh
      python3 -m http.server -d $WORLD/www -b 127.0.0.1 9010 &>/dev/null & await listening 9010; touch up; wait' &
    await test -e up; curl -s localhost:9010)");
  EXPECT_EQ(outcome.code, 7) << "curl must fail to connect";
}

TEST_P(EveryDriver, CarriesTwoHundredFetchesThroughAPublishedPort) {
  const Results digests = results("source fetch_through_a_published_port.sh");
  EXPECT_THAT(lines_of(digests["fetched"]), SizeIs(200));
  EXPECT_THAT(lines_of(digests["fetched"]), testing::Each(std::string(trim(digests["served"]))));
}

TEST_P(LinkDrivers, DeliversAPublishedReplyThatOutlivesItsServer) {
  const std::string bytes_after_the_pause = out(R"($RUN --publish auto send_and_exit.py 9022 9000000 &
    await listening 9022
    nc -d localhost 9022 | (head -c 3000000 >/dev/null; sleep 3; wc -c); wait $!)");
  EXPECT_EQ(bytes_after_the_pause, "6000000\n");
}

TEST_F(SystemTest, AutoTakesAnotherPortWhenTheSameOneIsTaken) {
  const Results shown = results(R"sh(echo inside >page; nc -kl 127.0.0.1 4567 & await listening 4567
    pvisor run --publish auto python3 -m http.server --bind 127.0.0.1 4567 >log 2>&1 &
    await grep -q 'is taken here' log
    echo @@ page; curl -s localhost:$(field published.4567)/page
    echo @@ status; pvisor status)sh");
  EXPECT_EQ(shown["page"], "inside\n");
  EXPECT_THAT(shown["status"], HasSubstr("port 4567 is at localhost:"));
}

TEST_F(SystemTest, AServerThatIsNotPublishedGetsAHint) {
  EXPECT_THAT(out("pvisor run nc -l 127.0.0.1 4567 2>log & await grep -q publish log; cat log"),
              HasSubstr("add --publish 4567"));
}

}  // namespace pvisor
