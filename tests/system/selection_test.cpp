#include "fixture.hpp"

namespace pvisor {
namespace {

constexpr auto without_tun = "unshare -m sh -c 'mount --bind $WORLD/etc/hosts /dev/net/tun; exec $0 \"$@\"' ";
constexpr auto without_namespaces =
    "unshare -Ur sh -c 'echo 0 >/proc/sys/user/max_user_namespaces; exec $0 \"$@\"' ";

}  // namespace

TEST_F(SystemTest, FallsToTheBrokerAndRecordsWhy) {
  const std::vector<std::pair<std::string, std::string>> hosts{
      {std::string(without_tun) + "$(user_prefix)", "tun"},
      {std::string("as_user ") + without_namespaces, "max_user_namespaces"},
      {"like-docker", "make namespaces"}};
  for (const auto& [host, reason] : hosts) {
    const Outcome outcome =
        sh(host + " pvisor run --quiet --allow a.test curl -s a.test/hello 11.77.0.66", world::As::root);
    EXPECT_EQ(outcome.out, "hello\n") << outcome.err;
    EXPECT_THAT(outcome.err, testing::MatchesRegex("pvisor: enforcing with the seccomp broker[^\n]*\n"));
    const Json run = Json::parse(as_root("pvisor status --json"));
    EXPECT_EQ(run["network_interception"]["driver"], "linux-seccomp-notify");
    EXPECT_EQ(run["network_interception"]["own_state"], false);
    EXPECT_THAT(run["degradations"][0]["reason"], HasSubstr(reason));
  }
  EXPECT_EQ(canary_packets(), 0);
}

TEST_F(SystemTest, TheBrokerRefusesWhatItCannotDo) {
  for (const std::string flags : {"--protect .", "--hide /etc/hosts", "--pcap x", "--allow a.test:1/udp"}) {
    const Outcome outcome = sh("PVISOR_DRIVER=seccomp pvisor run " + flags + " echo started");
    EXPECT_EQ(outcome.code, 125) << flags;
    EXPECT_EQ(outcome.out, "");
  }
}

TEST_F(SystemTest, UnderTheBrokerAWildcardBindLandsOnLoopback) {
  const std::string check =
      R"( python3 -m http.server -d $WORLD/www 9005 &>/dev/null & await listening 9005; curl -s 127.0.0.1:9005/hello; in_far curl -s 11.77.0.1:9005/hello || echo closed; kill $!; wait)";
  EXPECT_EQ(as_root(check), "hello\nhello\n");
  EXPECT_EQ(as_root("PVISOR_DRIVER=seccomp pvisor run" + check), "hello\nclosed\n");
}

TEST_F(SystemTest, WithNoDriverItFailsUnlessAskedToObserve) {
  preamble_ = std::string("inner() { PVISOR_DRIVER=netns ") + without_namespaces + "pvisor run \"$@\"; }\n";
  const Outcome strict = sh("inner echo started");
  EXPECT_EQ(strict.code, 125);
  EXPECT_EQ(strict.out, "");
  EXPECT_THAT(strict.err, HasSubstr("sysctl user.max_user_namespaces"));
  const Outcome observed = sh("inner --observe --allow a.test curl -s a.test/hello");
  EXPECT_EQ(observed.out, "hello\n");
  EXPECT_THAT(observed.err, HasSubstr("not enforcing"));
  EXPECT_EQ(record()["network_interception"]["mode"], "observe");
  EXPECT_EQ(record()["degradations"].size(), 1U);
}

TEST_F(SystemTest, DoctorNamesWhatFailsAndTheRemedy) {
  const Json report = Json::parse(as_root(std::string(without_tun) + "$(user_prefix) pvisor doctor --json"));
  EXPECT_EQ(report["can_enforce"], true);
  EXPECT_EQ(report["checks"][0]["works"], false);
  EXPECT_THAT(report["checks"][0]["remedy"], HasSubstr("chmod 666 /dev/net/tun"));
  EXPECT_EQ(report["checks"][1]["works"], true);
}

}  // namespace pvisor
