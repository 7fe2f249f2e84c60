// The judge against the policy as its manual words it, with no index, on seeded input.

#include <random>

#include <gtest/gtest.h>

#include "policy_text.hpp"
#include "pvisor/policy/judge.hpp"

namespace pvisor::policy {
namespace {

bool in_every_layer(const Policy& policy, const std::function<bool(const Layer&)>& holds) {
  return holds(policy.run) && std::ranges::all_of(policy.layers, holds);
}

bool naively_denies(const Policy& policy, const Destination& destination) {
  return !in_every_layer(policy, [&](const Layer& layer) {
    return std::ranges::none_of(layer.deny, [&](const Rule& rule) {
      return rule.covers(destination.port) && rule.denies(destination.transport) &&
             rule.host.matches(destination.host);
    });
  });
}

bool has_allow_rule(const Layer& layer, const Destination& destination, bool for_private_ips = false) {
  return std::ranges::any_of(layer.allow, [&](const Rule& rule) {
    return rule.covers(destination.port) && rule.allows(destination.transport) &&
           rule.host.matches(destination.host) && (!for_private_ips || rule.allow_private_ips);
  });
}

bool naively_admits(const Policy& policy, const Destination& destination) {
  return policy.run.mode != Mode::deny && !naively_denies(policy, destination) &&
         in_every_layer(policy, [&](const Layer& layer) {
           return layer.mode == Mode::unrestricted || has_allow_rule(layer, destination) ||
                  (layer.mode != Mode::allowlist && destination.transport != Transport::udp);
         });
}

bool naively_allows(const Policy& policy, const Destination& destination, IpAddress address) {
  const Destination literal{Host(address), destination.port, destination.transport};
  const AddressClass kind = classify(address, {});
  return kind != AddressClass::forbidden && naively_admits(policy, destination) &&
         !naively_denies(policy, literal) && in_every_layer(policy, [&](const Layer& layer) {
           return kind == AddressClass::public_ || layer.mode == Mode::unrestricted ||
                  layer.mode == Mode::public_ || has_allow_rule(layer, literal) ||
                  has_allow_rule(layer, destination, true);
         });
}

class PolicyModel : public testing::Test {
 protected:
  struct Case {
    Policy policy;
    IpAddress address;
    Destination destination;
  };

  std::string pick(std::initializer_list<const char*> choices) {
    return choices.begin()[random_() % choices.size()];
  }
  Host some_name() { return Host::parse(pick({"a.t", "b.a.t", "c.b.a.t", "u"})).value(); }
  std::string some_target() {
    return pick({"a.t", "b.a.t", "*.a.t", "*.t", "10.0.0.0/8", "10.0.0.1", "0.0.0.0/0", "[fd00::/8]"}) +
           pick({"", ":1", ":2"}) + pick({" ", " ", "/udp "});
  }
  std::string some_rules() {
    std::string rules;
    for (auto count = random_() % 6; count > 0; --count) rules += pick({"", "", "+", "!"}) + some_target();
    return rules;
  }

  Case some_case() {
    Policy policy{layer_of(some_rules(), static_cast<Mode>(random_() % 4))};
    if (random_() % 3 == 0)
      policy.layers.push_back(
          layer_of(some_rules(), random_() % 2 == 0 ? Mode::allowlist : Mode::unrestricted));
    const IpAddress address = IpAddress::parse(pick({"10.0.0.1", "10.1.0.1", "11.0.0.1", "169.254.0.1",
                                                     "fd00::1", "2a00::1", "64:ff9b::a00:1"}))
                                  .value();
    return {policy,
            address,
            {random_() % 3 == 0 ? Host(address) : some_name(), static_cast<std::uint16_t>(1 + random_() % 3),
             random_() % 4 == 0 ? Transport::udp : Transport::tcp_tunnel}};
  }

  /// A TCP flow that the judge allows, under a policy that it is given here.
  AllowedFlow some_flow(Judge& judge) {
    for (;;) {
      const auto [policy, address, destination] = some_case();
      judge.replace(policy);
      const Screening screening = judge.decide(destination, std::array{address}, {});
      if (screening.verdict.allowed() && destination.transport != Transport::udp)
        return AllowedFlow::of(destination, screening);
    }
  }

  std::mt19937 random_{1};
};

TEST_F(PolicyModel, AgreesOnDestinations) {
  int allowed = 0;
  for (int round = 0; round < 20'000; ++round) {
    const auto [policy, address, destination] = some_case();
    const Judge judge(policy);
    const bool verdict = judge.decide(destination, std::array{address}, {}).verdict.allowed();
    ASSERT_EQ(verdict, naively_allows(policy, destination, address)) << "round " << round;
    ASSERT_TRUE(!verdict || destination.host.name() == nullptr ||
                judge.admit_lookup(destination.host).allowed())
        << "round " << round;
    allowed += verdict ? 1 : 0;
  }
  EXPECT_GT(allowed, 2000);
}

TEST_F(PolicyModel, AgreesOnNamesInsideAFlow) {
  Judge judge({});
  int refused = 0;
  for (int round = 0; round < 6000; ++round) {
    AllowedFlow flow = some_flow(judge);
    const Destination named{some_name(), flow.destination.port};
    const bool by_address_rule =
        flow.destination.host.address() != nullptr && has_allow_rule(judge.policy().run, flow.destination);
    const bool expected =
        by_address_rule ? !naively_denies(judge.policy(), named) : naively_admits(judge.policy(), named);
    ASSERT_EQ(judge.admit_name_in_flow(flow, named.host).allowed(), expected) << "round " << round;
    refused += expected ? 0 : 1;
  }
  EXPECT_GT(refused, 200);
}

TEST_F(PolicyModel, AgreesOnWhichFlowsANewDenyRuleCuts) {
  Judge judge({});
  int cut = 0;
  for (int round = 0; round < 3000; ++round) {
    AllowedFlow flow = some_flow(judge);
    const Destination named{some_name(), flow.destination.port};
    if (!judge.admit_name_in_flow(flow, named.host).allowed()) continue;
    Policy policy = judge.policy();
    policy.run.deny.push_back(layer_of("!" + some_target()).deny.at(0));
    judge.replace(policy);
    const bool expected = naively_denies(policy, flow.destination) || naively_denies(policy, named) ||
                          naively_denies(policy, {Host(flow.addresses.at(0)), named.port});
    ASSERT_EQ(!judge.reconsider(flow).verdict.allowed(), expected) << "round " << round;
    cut += expected ? 1 : 0;
  }
  EXPECT_GT(cut, 200);
}

}  // namespace
}  // namespace pvisor::policy
