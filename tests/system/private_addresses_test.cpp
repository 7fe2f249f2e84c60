#include "fixture.hpp"

namespace pvisor {

TEST_P(EveryDriver, TakesAnIpv6NeighbourForPrivate) {
  EXPECT_EQ(sh("$RUN --policy internet sh -c 'probe echo v6.test; probe echo routed-v6.test'").out,
            "ECONNREFUSED\nping\n");
  EXPECT_THAT(out("pvisor logs --denied"), testing::ContainsRegex("v6.test:7000 +private-address"));
}

TEST_F(SystemTest, APrefixThatOnlyARouteMakesOnLinkIsPrivate) {
  const Outcome outcome = sh(R"(trap 'ip route del 2a7a::/64' EXIT; ip route add 2a7a::/64 dev world
    pvisor policy check --policy internet '[2a7a::1]:80')",
                             world::As::root);
  EXPECT_THAT(outcome.out, HasSubstr("private-address"));
}

TEST_F(SystemTest, ARouteIntoATunnelMakesNothingPrivate) {
  EXPECT_THAT(as_root(R"(trap 'ip link del vpn' EXIT; ip tuntap add vpn mode tun; ip link set vpn up
    ip route add 2a7b::/32 dev vpn; pvisor policy check --policy internet '[2a7b::1]:80')"),
              testing::StartsWith("allowed"));
}

TEST_F(SystemTest, AMirrorInADocumentationRangeNeedsOnlyTheOptIn) {
  EXPECT_THAT(out("pvisor policy check --allow-private a.test a.test:443 --resolves-to 203.0.113.9"),
              testing::StartsWith("allowed"));
}

TEST_F(SystemTest, PolicyCheckGivesTheFlagForAPrivateAddress) {
  const std::string check = "pvisor policy check --allow a.test a.test:443 --resolves-to 203.0.113.9";
  EXPECT_THAT(sh(check).err, HasSubstr("to allow, add: --allow-private a.test:443"));
  EXPECT_EQ(Json::parse(sh(check + " --json").out)["remedy"], "--allow-private a.test:443");
}

TEST_F(SystemTest, StatusGivesTheFlagForAPrivateAddress) {
  sh("pvisor run --quiet --allow lan.test probe echo lan.test");
  EXPECT_THAT(out("pvisor status"), HasSubstr("--allow-private lan.test:7000"));
}

}  // namespace pvisor
