#include "pvisor/base/json.hpp"
#include "pvisor/launcher/cli/advice.hpp"
#include "pvisor/launcher/cli/output.hpp"
#include "pvisor/launcher/policy_commands/commands.hpp"
#include "pvisor/launcher/presets/effective_policy.hpp"
#include "pvisor/os/local_subnets.hpp"
#include "pvisor/os/places.hpp"
#include "pvisor/policy/judge.hpp"

namespace pvisor::launcher {
namespace {

policy::Destination destination_in(const Arguments& arguments) {
  const std::string& target = arguments.operands[0];
  policy::Destination destination = policy::is_request_target(target)
                                        ? policy::Request::parse(target).destination
                                        : policy::parse_destination(target);
  if (const auto name = arguments.last("transport")) {
    const auto transport = from_name<policy::Transport>(lowercase(trim(*name)));
    if (!transport)
      fail("--transport: '{}' is not one of {}", *name, join(names_of(policy::Transport{}), ", "));
    if (destination.transport == policy::Transport::udp && transport != destination.transport)
      throw failure("--transport {} contradicts /udp", *name).with_remedy("leave out one of them");
    destination.transport = *transport;
  }
  return destination;
}

std::vector<IpAddress> addresses_for(const policy::Host& host, const Arguments& arguments) {
  std::vector<IpAddress> addresses;
  for (const std::string& list : arguments.values("resolves-to")) {
    for (const std::string_view text : split(list, ", []")) {
      const auto address = IpAddress::parse(text);
      if (!address)
        throw failure("--resolves-to: '{}' is not an IP address", text)
            .with_remedy("write one such as 10.0.0.5");
      addresses.push_back(*address);
    }
  }
  if (const IpAddress* literal = host.address()) return {*literal};
  if (host.is_localhost() && addresses.empty()) return {loopback_v4, loopback_v6()};
  return addresses;
}

/// The verdict on the destination and then, as the engine would give it, on each name inside the flow.
policy::Screening judge_flow(const policy::Judge& judge, const policy::Destination& destination,
                             std::span<const IpAddress> addresses, const Strings& names) {
  policy::Screening screening = judge.decide(destination, addresses, list_local_subnets());
  auto flow = policy::AllowedFlow::of(destination, screening);
  for (const std::string& text : names) {
    const auto name = policy::Host::parse(trim(text));
    if (!name)
      throw failure("--claims: '{}' is not a host", text).with_remedy("write one such as example.com");
    if (destination.transport == policy::Transport::udp)
      throw failure("--claims contradicts udp, in which no name is read")
          .with_remedy("leave out one of them");
    if (!screening.verdict.allowed()) continue;
    if (policy::Verdict verdict = judge.admit_name_in_flow(flow, name); !verdict.allowed())
      screening = {std::move(verdict)};
  }
  return screening;
}

int check_policy(const Arguments& arguments) {
  const policy::Judge judge(effective_policy(arguments.settings(), places::current()).policy);
  const policy::Destination destination = destination_in(arguments);
  const std::vector<IpAddress> given = addresses_for(destination.host, arguments);
  auto [verdict, survivors] = judge_flow(judge, destination, given, arguments.values("claims"));
  const auto request = policy::is_request_target(arguments.operands[0])
                           ? std::optional(policy::Request::parse(arguments.operands[0]))
                           : std::nullopt;
  const bool reads_it = request && verdict.allowed() && judge.has_request_rules(destination);
  if (const policy::Verdict narrower = reads_it ? judge.admit_request(*request) : verdict;
      !narrower.allowed() || narrower.by_rule)
    verdict = narrower;
  if (!verdict.allowed()) survivors.clear();
  record::TargetStats denied{destination.host.to_string(), destination.port, destination.transport};
  denied.denied_by_layer = verdict.by_layer;
  if (reads_it) denied.request = request->to_string();
  if (verdict.denial) denied.reasons.emplace(name_of(*verdict.denial), 1);
  const auto remedy = remedy_for(denied);
  Strings addresses;
  for (const IpAddress address : survivors) addresses.push_back(address.to_string());

  if (arguments.has("json")) {
    print(to_text({{"allowed", verdict.allowed()},
                   {"reason", verdict.denial},
                   {"rule", verdict.rule.empty() ? Json() : Json(verdict.rule)},
                   {"addresses", addresses},
                   {"remedy", remedy ? Json(remedy->to_flag()) : Json()}},
                  2) +
          "\n");
  } else {
    std::string text = verdict.allowed() ? paint("allowed", Colour::green) : paint("denied", Colour::red);
    text += " " + printable(request ? request->to_string() : destination.to_string());
    if (verdict.denial) text += fmt::format(": {}", name_of(*verdict.denial));
    if (!verdict.rule.empty()) text += " by " + printable(verdict.rule);
    if (verdict.needs_graphql_queries) text += ", for GraphQL queries only";
    if (verdict.allowed())
      text += given.empty() ? ", if its addresses pass; try them with --resolves-to IP"
                            : ", at " + join(addresses, " ");
    print(text + "\n");
    if (remedy && verdict.denial == Reason::private_address) tell_user("to allow, add: " + remedy->to_flag());
  }
  return verdict.allowed() ? 0 : 1;
}

}  // namespace

Command policy_check_command() {
  return {.name = "policy check",
          .operands = "HOST:PORT[/udp] | 'METHOD URL'",
          .summary = "Give the verdict on a destination, and the rule behind it, without a packet",
          .example = "pvisor policy check --allow '*.example.com' api.example.com:443",
          .own_flags = {{"resolves-to", "IP", "Judge the name as if it had this address", {}, nullptr, true},
                        {"claims",
                         "HOST",
                         "Also judge this as the flow's TLS server name or Host header",
                         {},
                         nullptr,
                         true},
                        {"transport", "tcp_tunnel|http|https|udp", "Default tcp_tunnel"},
                        json_flag},
          .scope = Option::Scope::policy,
          .least_operands = 1,
          .most_operands = 1,
          .run = check_policy};
}

}  // namespace pvisor::launcher
