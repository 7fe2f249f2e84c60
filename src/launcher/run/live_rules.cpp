#include "live_rules.hpp"

#include "pvisor/base/error.hpp"
#include "run_spec.hpp"

namespace pvisor::launcher {

record::Event add_live_rule(policy::Policy& policy, bool allow, std::string_view target, bool is_answer,
                            record::Driver driver) {
  const char* const by_answer = "an answer";
  const char* const by_command = allow ? "pvisor allow" : "pvisor deny";
  const policy::Rule rule = policy::Rule::from_target(target, is_answer && !allow ? by_answer : by_command);
  check_rule(rule, allow, driver);
  if (allow && policy.run.mode == policy::Mode::deny)
    throw failure("this run has no network, and no rule can give it one").with_remedy("start another");

  policy::Policy changed = policy;
  // An answer is one key, and may be a slip.
  std::erase_if(changed.run.deny, [&](const policy::Rule& denial) {
    return allow && denial.origin == by_answer &&
           (denial.target() == rule.target() || (!rule.request && !denial.request && rule.ports.empty() &&
                                                 denial.host.to_string() == rule.host.to_string()));
  });
  (allow ? changed.run.allow : changed.run.deny).push_back(rule);
  if (rule.request && !policy::is_covered(rule, policy.terminated)) {
    throw failure("this run does not end TLS for {}, and that is fixed at its start", rule.host.to_string())
        .with_remedy("start another with a request rule for it");
  }
  policy::check_request_rules(changed.run);
  const bool udp = !rule.transports.empty();
  if (const auto host = policy::Host::parse(rule.host.to_string()); allow && host) {
    const policy::Judge judge(changed);
    const policy::Verdict verdict =
        rule.ports.empty() ? judge.admit_lookup(*host)
                           : judge.admit({*host, rule.ports[0],
                                          udp ? policy::Transport::udp : policy::Transport::tcp_tunnel});
    if (!verdict.allowed())
      throw failure("{} would still be denied: {} {}", target, name_of(*verdict.denial), verdict.rule)
          .with_remedy("an allow rule cannot lift that");
  }
  policy = std::move(changed);
  return {.kind = record::Event::Kind::policy,
          .host = rule.host.to_string(),
          .port = rule.ports.empty() ? std::uint16_t{0} : rule.ports[0],
          .transport = udp ? std::optional(policy::Transport::udp) : std::nullopt,
          .verdict = allow ? record::Event::Outcome::allowed : record::Event::Outcome::denied,
          .rule = rule.to_string()};
}

}  // namespace pvisor::launcher
