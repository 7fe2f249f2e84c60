#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "policy_text.hpp"
#include "pvisor/base/error.hpp"
#include "pvisor/engine/egress/parent_chooser.hpp"
#include "pvisor/engine/flow/pacer.hpp"
#include "pvisor/policy/judge.hpp"

namespace pvisor::policy {
namespace {

using testing::HasSubstr;

std::string verdict_on(const Policy& policy, std::string_view target,
                       std::string_view resolves_to = "11.0.0.1") {
  const Destination destination = parse_destination(target);
  const std::array addresses{destination.host.address() != nullptr ? *destination.host.address()
                                                                   : IpAddress::parse(resolves_to).value()};
  const Verdict verdict = Judge(policy)
                              .decide(destination, addresses,
                                      std::array{Subnet{*IpAddress::parse("11.9.9.9"), 32},
                                                 Subnet{*IpAddress::parse("2a00:9::"), 64}})
                              .verdict;
  return verdict.allowed() ? "allowed" : std::string(name_of(*verdict.denial));
}

TEST(Policy, OneRuleMustMatchHostPortAndTransport) {
  const Policy policy{
      layer_of("Shop.Test.:443 shop.test:53/udp *.cdn.test !bad.cdn.test 11.5.0.0/16:22 münchen.test")};
  for (const auto& [target, expected] :
       std::vector<std::pair<const char*, const char*>>{{"SHOP.test:443", "allowed"},
                                                        {"shop.test:80", "port-not-allowed"},
                                                        {"shop.test:53", "transport-not-allowed"},
                                                        {"shop.test:443/udp", "transport-not-allowed"},
                                                        {"www.shop.test:443", "not-in-allowlist"},
                                                        {"a.b.cdn.test:1", "allowed"},
                                                        {"cdn.test:1", "not-in-allowlist"},
                                                        {"evilcdn.test:1", "not-in-allowlist"},
                                                        {"bad.cdn.test:1", "explicit-deny"},
                                                        {"11.5.1.1:22", "allowed"},
                                                        {"[::ffff:11.5.1.1]:22", "allowed"},
                                                        {"11.0.0.1:443", "not-in-allowlist"},
                                                        {"xn--mnchen-3ya.test:1", "allowed"}}) {
    EXPECT_EQ(verdict_on(policy, target), expected) << target;
  }
  EXPECT_EQ(verdict_on(policy, "other.test:22", "11.5.1.1"), "not-in-allowlist");
}

TEST(Policy, NoRuleOrModeOpensAForbiddenAddress) {
  const Policy policy{layer_of("+x.test 0.0.0.0/0 ::/0", Mode::public_)};
  for (const std::string address :
       {"0.0.0.0", "169.254.169.254", "192.0.0.8", "192.0.2.1", "224.0.0.1", "239.255.255.255",
        "255.255.255.255", "168.63.129.16", "100.100.100.200", "fd00:ec2::254", "2001:db8::1", "fe80::1",
        "::", "ff02::1", "64:ff9b::a9fe:a9fe", "2002:a9fe:a9fe::1"}) {
    EXPECT_EQ(verdict_on(policy, "x.test:80", address), "forbidden-address") << address;
    EXPECT_EQ(verdict_on(policy, spell_target(address, 80, false)), "forbidden-address") << address;
  }
  EXPECT_EQ(verdict_on(policy, "198.19.0.1:80"), "forbidden-address");
  EXPECT_EQ(verdict_on(policy, "x.test:80", "198.19.0.1"), "allowed");
}

TEST(Policy, APrivateAddressNeedsAnOptIn) {
  for (const char* address : {"127.0.0.2", "10.0.0.1", "172.31.0.1", "192.168.0.1", "100.127.0.1", "::1",
                              "fd12::1", "::ffff:10.0.0.1", "2002:a00:1::", "11.9.9.9", "198.51.100.1",
                              "203.0.113.1", "240.0.0.1", "255.255.255.254", "2a00:9::5"}) {
    EXPECT_EQ(verdict_on({layer_of("x.test")}, "x.test:80", address), "private-address") << address;
    EXPECT_EQ(verdict_on({layer_of("", Mode::internet)}, "x.test:80", address), "private-address") << address;
    EXPECT_EQ(verdict_on({layer_of("+x.test")}, "x.test:80", address), "allowed") << address;
    EXPECT_EQ(verdict_on({layer_of("", Mode::public_)}, "x.test:80", address), "allowed") << address;
  }
  EXPECT_EQ(verdict_on({layer_of("x.test 10.0.0.0/8:80")}, "x.test:80", "10.0.0.1"), "allowed");
  EXPECT_EQ(verdict_on({layer_of("x.test 10.0.0.0/8:81 +x.test:82")}, "x.test:80", "10.0.0.1"),
            "private-address");
}

TEST(Policy, ARuleAgainstLocalhostCoversItsAddresses) {
  EXPECT_EQ(verdict_on({layer_of("127.0.0.1 !localhost:80")}, "127.0.0.1:80"), "explicit-deny");
  EXPECT_EQ(verdict_on({layer_of("127.0.0.1 !localhost:80")}, "127.0.0.1:81"), "allowed");
}

TEST(Policy, ASlipIsAnErrorThatShowsTheRightSpelling) {
  for (const auto& [typed, fix] :
       std::vector<std::pair<const char*, const char*>>{{"https://x.test/a", "write x.test:443"},
                                                        {"x.test,y.test", "x.test and y.test"},
                                                        {"*", "--policy internet"},
                                                        {"a.*.test", "*.example.com"},
                                                        {"x.test:0", "x.test for every port"},
                                                        {"x.test:70000", "1 to 65535"},
                                                        {"x.test/a", "write x.test"},
                                                        {"10.1.0.0/8", "10.0.0.0/8"},
                                                        {"[::1", "]:443"},
                                                        {"x!.test", "not a host"},
                                                        {"0x7f.1", "not a host"},
                                                        {"fe80::1%lo", "not a host"},
                                                        {"", "empty"}}) {
    EXPECT_THAT([text = typed] { Target::parse(text); }, testing::ThrowsMessage<Error>(HasSubstr(fix)))
        << typed;
  }
}

TEST(Policy, RatesAreDecimalAndNeverAmbiguous) {
  EXPECT_EQ(Limit::parse("8mbps", "").bytes_per_second, 1'000'000U);
  EXPECT_EQ(Limit::parse("x.test:1 = 1.5 kb/s", "").bytes_per_second, 1500U);
  for (const char* rate : {"10MBps", "10", "0mbps", "fast", "-1mbps", "nanbps"})
    EXPECT_THROW(Limit::parse(rate, ""), Error) << rate;
}

TEST(Policy, APacerAllowsATenthOfASecondOfBurst) {
  using namespace std::chrono_literals;
  engine::Pacer pacer(1000);
  const Instant now{1h};
  EXPECT_EQ(pacer.reserve(100, now), 0ms);
  EXPECT_EQ(pacer.reserve(50, now), 50ms);
  EXPECT_EQ(pacer.reserve(150, now + 1h), 50ms);
}

TEST(Policy, TheParentProxyIsSkippedOnlyForLoopbackAndNoProxy) {
  const engine::ParentChooser chooser({std::nullopt, control::ParentProxy{"p.test", 1}, {"*.lan.test"}});
  for (const char* target : {"x.test:80", "x.test:22", "11.0.0.1:443"})
    EXPECT_NE(chooser.choose(parse_destination(target)), nullptr) << target;
  for (const char* target : {"localhost:80", "127.0.0.1:80", "a.lan.test:443"})
    EXPECT_EQ(chooser.choose(parse_destination(target)), nullptr) << target;
}

}  // namespace
}  // namespace pvisor::policy
