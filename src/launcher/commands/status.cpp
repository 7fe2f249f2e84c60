#include <fmt/format.h>

#include "commands.hpp"
#include "pvisor/launcher/cli/advice.hpp"
#include "pvisor/launcher/cli/file_advice.hpp"
#include "pvisor/launcher/cli/output.hpp"
#include "pvisor/launcher/files/finished.hpp"
#include "pvisor/launcher/live/live.hpp"

namespace pvisor::launcher {
namespace {

using record::RunRecord;

std::string state_of(const RunRecord& run) {
  std::string text =
      fmt::format("It {}{}", run.state == record::State::running ? "is " : "", name_of(run.state));
  if (contains(std::array{record::State::cancelled, record::State::interrupted}, run.state))
    text.insert(3, "was ");
  if (run.exit_code) text += fmt::format(", with exit code {}", *run.exit_code);
  text += ". It started at " + format_time(run.started_at_unix_ms);
  if (run.finished_at_unix_ms)
    text += fmt::format(", and took {:.2f} s",
                        static_cast<double>(*run.finished_at_unix_ms - run.started_at_unix_ms) / 1000);
  return text + '.';
}

std::string_view in_words(policy::Mode mode) {
  if (mode == policy::Mode::allowlist) return "Only what a rule allows can be reached";
  if (mode == policy::Mode::internet)
    return "Any host on the internet can be reached, unless a rule denies it";
  return mode == policy::Mode::deny ? "Nothing can be reached"
                                    : "Any host can be reached, private ones too, unless a rule denies it";
}

void add_driver(Table& table, const RunRecord& run) {
  const record::Interception& claim = run.network_interception;
  table.push_back({"Driver", fmt::format("{} ({}: {}, {}{}{}).",
                                         claim.enforcing ? "Its traffic can't get around the policy"
                                                         : "Only traffic that uses the proxy is checked",
                                         name_of(claim.driver), claim.mode(), claim.strength(),
                                         claim.link_only ? " on this link only" : "",
                                         claim.accelerator.empty() ? "" : ", under " + claim.accelerator)});
  for (const bool covered : {true, false}) {
    std::vector<std::string_view> names;
    for (const record::CoverageInfo& info : record::coverage_table()) {
      if (claim.covers.*info.member == covered) names.push_back(info.in_words);
    }
    if (!names.empty())
      table.push_back(
          {covered ? "Covers" : "Not covered",
           fmt::format("pvisor {} {}.", covered ? "guards" : "does not guard", join(names, ", "))});
  }
  for (const std::string& socket : claim.allowed_unix_sockets)
    table.push_back({"Way out", socket + " (--allow-unix)"});
  for (const int descriptor : run.passed_sockets)
    table.push_back({"Way out", fmt::format("descriptor {} (--pass-fd)", descriptor)});
  for (const auto& [port, host_port] : run.published)
    table.push_back({"Published", fmt::format("port {} is at localhost:{}", port, host_port)});
  for (const record::Degradation& passed_over : run.degradations)
    table.push_back({"Passed over", passed_over.driver + ": " + passed_over.reason});
}

void add_policy(Table& table, const policy::Policy& policy) {
  constexpr std::size_t most_shown = 10;
  table.push_back({"Policy", fmt::format("{} ({}).", in_words(policy.run.mode), name_of(policy.run.mode))});
  for (const auto& [verb, rules] :
       {std::pair("allow", &policy.run.allow), std::pair("deny", &policy.run.deny)}) {
    for (const policy::Rule& rule : std::span(*rules).first(std::min(rules->size(), most_shown)))
      table.push_back({"", fmt::format("{} {}", verb, rule.to_string())});
    if (rules->size() > most_shown)
      table.push_back({"", fmt::format("and {} more", rules->size() - most_shown)});
  }
  for (const policy::Limit& limit : policy.run.limits) {
    table.push_back({"", fmt::format("limit {} to {}/s",
                                     limit.host ? policy::spell_target(limit.host->to_string(),
                                                                       limit.port.value_or(0), false)
                                                : "all",
                                     format_bytes(limit.bytes_per_second))});
  }
  for (const policy::Layer& layer : policy.layers) table.push_back({"", "narrowed by " + layer.file});
}

void add_files(Table& table, const RunRecord& run) {
  const record::Files& files = *run.files;
  const bool is_open = files.mode == record::FileMode::open;
  const char* const elsewhere = files.gaps.contains("writes_refused") || files.held.empty()
                                    ? "other writes are refused"
                                    : "other writes in home are held";
  std::string summary = "every file can be read and written as by you, but for the protected ones";
  if (!is_open && !files.project) summary = fmt::format("there is no project, and {}", elsewhere);
  if (!is_open && files.project)
    summary = fmt::format("{} is {}, and {}", abbreviate(*files.project),
                          files.mode == record::FileMode::staged ? "held" : "written in place", elsewhere);
  table.push_back({"Files", fmt::format("They are {}: {}.", name_of(files.mode), summary)});
  const auto add = [&](std::string_view what, const Strings& names) {
    if (!names.empty()) table.push_back({"", fmt::format("{} {}", what, first_few(names))});
  };
  add("These are hidden:", hidden_from_user(files));
  add("These are shown without their secrets:", files.without_tokens);
  for (const auto& [name, sentence] : files.gaps) table.push_back({"Gap", std::string(trim(sentence))});
  if (files.held_changes > 0 || run.state == record::State::interrupted) {
    const bool is_held = std::ranges::any_of(
        settle_killed_runs(), [&](const held::RunFolder& folder) { return folder.run_id == run.run_id; });
    if (is_held)
      table.push_back({"Held", fmt::format("Changes are waiting; see `pvisor diff {}`", run.run_id)});
    if (!is_held && files.held_changes > 0)
      table.push_back({"Held", count_of(files.held_changes, "change") + ", since applied or discarded"});
  }
  if (files.caches)
    table.push_back(
        {"Caches", fmt::format("{} in {}", format_bytes(tree::size_on_disk(tree::open_folder(*files.caches))),
                               *files.caches)});
  table.push_back(
      {"Environment", files.withheld_variables.empty()
                          ? "No variable was withheld as a secret."
                          : "These were withheld as secrets: " + first_few(files.withheld_variables)});
}

void add_counters(Table& table, const record::Counters& counts, bool is_final) {
  table.push_back({"Decisions", fmt::format("{}{} allowed, {} denied, {} failed", is_final ? "" : "at least ",
                                            counts.policy_allowed, counts.policy_denied, counts.failures)});
  table.push_back(
      {"Traffic",
       fmt::format("{} sent, {} received; {}, {} open; {} DNS {}", format_bytes(counts.bytes_guest_to_host),
                   format_bytes(counts.bytes_host_to_guest), count_of(counts.tcp_flows_opened, "TCP flow"),
                   counts.active_tcp_flows, counts.dns_queries,
                   counts.dns_queries == 1 ? "query" : "queries")});
  if (counts.model_calls > 0)
    table.push_back(
        {"Models", fmt::format("{}, {} input tokens, {} output tokens", count_of(counts.model_calls, "call"),
                               counts.input_tokens, counts.output_tokens)});
  if (counts.undelivered_flows > 0)
    table.push_back({"Undelivered", count_of(counts.undelivered_flows, "flow")});
  if (counts.events_dropped + counts.captures_dropped > 0)
    table.push_back({"Not recorded",
                     fmt::format("{} events, {} captures", counts.events_dropped, counts.captures_dropped)});
}

Table targets_of(const RunRecord& run) {
  const record::Metrics& metrics = run.network_interception_metrics;
  constexpr std::size_t most_shown = 30;  // Of those allowed, and again of those denied.
  std::vector<const record::TargetStats*> targets;
  for (const auto& entry : metrics.targets) targets.push_back(&entry.second);
  if (targets.empty()) return {};
  std::ranges::stable_sort(targets, std::greater(), [](const record::TargetStats* target) {
    return std::pair(target->allowed, target->denied);
  });

  Table table{{"TARGET", "ALLOWED", "DENIED", "SENT", "RECEIVED", "NOTE"}};
  std::map<bool, std::size_t> shown;
  for (const record::TargetStats* target : targets) {
    if (++shown[target->denied > 0] > most_shown) continue;
    const auto remedy = target->denied_for(Reason::private_address) ? remedy_for(*target) : std::nullopt;
    const auto asker = run.asked_by.find(target->to_string());
    Strings notes{reasons_of(*target), target->error, target->address_hidden ? "final address hidden" : "",
                  asker != run.asked_by.end() ? "by " + asker->second : "",
                  remedy ? "to allow, add " + remedy->to_flag() : ""};
    std::erase(notes, "");
    table.push_back({target->to_string(), std::to_string(target->allowed), std::to_string(target->denied),
                     format_bytes(target->bytes_guest_to_host), format_bytes(target->bytes_host_to_guest),
                     join(notes, "; ")});
  }
  if (const std::size_t left_out = targets.size() + 1 - table.size(); left_out > 0)
    table.push_back({fmt::format("and {} more; --json has them all", left_out)});
  return table;
}

/// Every mark is escaped, since a workload chooses some of the text.
std::string as_markdown(const Table& table, std::size_t columns) {
  std::string text;
  for (Strings row : table) {
    row.resize(columns);
    for (const std::string& cell : row) {
      text += "| ";
      for (const char c : printable(cell))
        text += contains(std::string_view("\\`*_[]<>|&#!~:.@$"), c)
                    ? fmt::format("&#{};", static_cast<int>(c))
                    : std::string(1, c);
      text += ' ';
    }
    text += "|\n";
    if (text.find('\n') + 1 == text.size()) text += "|" + join(Strings(columns, " --- |"), "") + "\n";
  }
  return text;
}

int status(const Arguments& arguments) {
  const RunRecord run = current_record(arguments.run());
  if (arguments.has("json")) return print(to_text(run));
  Table table{{"Run", run.run_id + (run.name ? " " + *run.name : "")},
              {"Command", format_command(run.command)},
              {"State", state_of(run)}};
  if (run.error) table.push_back({"Error", *run.error});
  add_driver(table, run);
  add_policy(table, run.network_policy);
  Strings terminated;
  for (const policy::Rule& host : run.network_policy.terminated) terminated.push_back(host.target());
  if (!terminated.empty()) table.push_back({"TLS ended", first_few(terminated)});
  for (const auto& [name, hosts] : run.secrets)
    table.push_back({"Secret", fmt::format("{}, for {}", name, first_few(hosts))});
  if (run.files) add_files(table, run);
  add_counters(table, run.network_interception_metrics.counters, run.has_final_counts());
  const Table targets = targets_of(run);
  if (arguments.has("markdown"))
    return print("### pvisor\n\n" + as_markdown(table, 2) +
                 (targets.empty() ? "" : "\n" + as_markdown(targets, targets[0].size())));
  return print(render(table) + (targets.empty() ? "" : "\n" + render(targets)));
}

}  // namespace

Command status_command() {
  return {.name = "status",
          .operands = "[RUN]",
          .summary = "Show what was enforced and what happened, live or finished",
          .example = "pvisor status last",
          .own_flags = {json_flag, {"markdown", "", "Print Markdown, as for a CI job's summary"}},
          .most_operands = 1,
          .run = status};
}

}  // namespace pvisor::launcher
