#include "pvisor/launcher/run/session.hpp"

#include "pvisor/base/error.hpp"
#include "pvisor/launcher/config/host_network.hpp"
#include "pvisor/os/console.hpp"
#include "pvisor/os/process.hpp"
#include "pvisor/policy/judge.hpp"
#include "run_spec.hpp"

namespace pvisor::launcher {

using control::Kind;
using record::State;

Run::Run(Reactor& reactor, const Settings& settings, std::string_view executor)
    : reactor_(reactor),
      settings_(settings),
      workspace_(std::filesystem::current_path()),
      spec_(make_run_spec(settings, workspace_)),
      engine_(link_to_engine(reactor)),
      recorder_(reactor, settings.pcap),
      control_server_(reactor, recorder_.folder(), *this, settings.ask_timeout),
      next_resolver_look_(reactor) {
  record::RunRecord& run = record();
  spec_.run_id = run.run_id;
  run.name = settings.name;
  run.command = settings.command;
  run.executor = executor;
  run.workspace = workspace_;
  run.engine = engine_.private_process != 0 ? "private" : "shared";
  run.network_policy = spec_.policy;
}

record::RunRecord Run::conduct(const Callback& work) try {
  work();
  return record();
} catch (const std::runtime_error& error) {
  record().state = lost_ ? State::interrupted : State::failed;
  record().error = error.what();
  record().exit_code = exit_code::pvisor_failed;
  record().finished_at_unix_ms = unix_ms();
  recorder_.save_last();
  throw;
}

void Run::start(record::Driver driver) {
  check_driver(settings_, spec_.policy, driver);
  record().network_interception.driver = driver;
  record().network_interception.enforcing = driver != record::Driver::proxy;
  if (driver == record::Driver::proxy || !spec_.routes.empty()) spec_.authorities = read_authorities();
  engine_.channel->send(Kind::start, control::encode(spec_));
}

void Run::begin() {
  engine_.channel->send(Kind::set_hosts_file, read_file_if_any("/etc/hosts"));
  settle();
  if (lost_) fail("{}; run the command again", *lost_);
  recorder_.save_first();
  engine_.channel->listen([this](Message message) { on_message(std::move(message)); },
                          [this] { lose_engine("pvisord was killed"); });
  follow_resolver();
}

void Run::settle() {
  sync([] {});
  while (!syncs_.empty() && !lost_) {
    auto message = engine_.channel->await();
    if (!message) return lose_engine("pvisord was killed");
    on_message(std::move(*message));
  }
}

void Run::end(int exit_code, bool cancelled) {
  engine_.channel->send(Kind::finish);
  Timer slow(reactor_);
  slow.start(std::chrono::seconds(3), [this] {
    if (!settings_.quiet) tell_user("still delivering what the workload sent; Ctrl-C gives up on it");
  });
  while (!finished_ && !lost_) reactor_.run();

  record::RunRecord& run = record();
  record::Counters& counters = run.network_interception_metrics.counters;
  if (counters.undelivered_flows > 0) {
    tell_user(fmt::format(
        "{} flows were reset before their upstream had taken all that was sent; see `pvisor logs {}`",
        counters.undelivered_flows, run.run_id));
  }
  if (exit_code == 0 && settings_.fail_on_deny && counters.unforeseen_denials > 0)
    exit_code = exit_code::denied;
  run.state = cancelled ? State::cancelled : (exit_code == 0 ? State::completed : State::failed);
  run.exit_code = exit_code;
  if (lost_) {
    tell_user(fmt::format("{}, so the run was ended; run the command again", *lost_));
    record::mark_interrupted(run, *lost_);
    run.exit_code = exit_code::pvisor_failed;
  }
  run.finished_at_unix_ms = unix_ms();
  recorder_.save_last();
}

void Run::cut_short() { engine_.channel->send(Kind::abort); }

void Run::on_message(Message message) {
  switch (message.as<Kind>()) {
    case Kind::events:
      recorder_.add_events(message.body);
      return control_server_.show(message.body);
    case Kind::metrics:
      return recorder_.add_metrics(control::decode<record::Metrics>(message.body));
    case Kind::captures:
      return recorder_.add_captures(message.body);
    case Kind::packets:
      return recorder_.add_packets(message.body);
    case Kind::question:
      return control_server_.ask(control::decode<control::Question>(message.body));
    case Kind::synced: {
      record().network_interception.covers |= control::decode<record::Coverage>(message.body);
      if (syncs_.empty()) return;
      const Callback done = std::move(syncs_.front());
      syncs_.pop_front();
      return done();
    }
    case Kind::link_closed:
      return on_link_closed();
    case Kind::finished:
      finished_ = true;
      return reactor_.stop();
    case Kind::error:
      return lose_engine(std::move(message.body));
    default:
      return;
  }
}

void Run::lose_engine(std::string why) {
  if (lost_ || finished_) return;
  lost_ = std::move(why);
  on_engine_lost();
  reactor_.stop();
}

/// The files are read again and again, since they may be links into folders that come and go.
void Run::follow_resolver() {
  next_resolver_look_.start(std::chrono::milliseconds(500), [this] {
    follow_resolver();
    try {
      if (control::ResolverSettings now = read_resolver_settings(); now != spec_.resolver) {
        spec_.resolver = std::move(now);
        engine_.channel->send(Kind::set_resolver, control::encode(spec_.resolver));
      }
    } catch (const Error&) {
      return;  // The last good settings stand until the next look.
    }
  });
}

void Run::note(const record::Event& event) { engine_.channel->send(Kind::note, event.to_line(spec_.run_id)); }

void Run::sync(Callback done) {
  syncs_.push_back(std::move(done));
  engine_.channel->send(Kind::sync);
}

void Run::add_rule(bool allow, std::string_view target) {
  const policy::Rule rule = policy::Rule::from_target(target, allow ? "pvisor allow" : "pvisor deny");
  check_rule(rule, allow, record().network_interception.driver);
  if (allow && spec_.policy.run.mode == policy::Mode::deny)
    fail("this run has no network, and no rule can give it one; start another");
  policy::Policy changed = spec_.policy;
  (allow ? changed.run.allow : changed.run.deny).push_back(rule);

  const bool udp = !rule.transports.empty();
  if (const auto host = policy::Host::parse(rule.host.to_string()); allow && host) {
    const policy::Judge judge(changed);
    const policy::Verdict verdict =
        rule.ports.empty() ? judge.admit_lookup(*host)
                           : judge.admit({*host, rule.ports[0],
                                          udp ? policy::Transport::udp : policy::Transport::tcp_tunnel});
    if (!verdict.allowed())
      fail("{} would still be denied: {} {}; an allow rule cannot lift that", target,
           name_of(*verdict.denial), verdict.rule);
  }
  record().network_policy = spec_.policy = std::move(changed);
  note({.kind = record::Event::Kind::policy,
        .host = rule.host.to_string(),
        .port = rule.ports.empty() ? std::uint16_t{0} : rule.ports[0],
        .transport = udp ? std::optional(policy::Transport::udp) : std::nullopt,
        .verdict = allow ? record::Event::Outcome::allowed : record::Event::Outcome::denied,
        .rule = rule.to_string()});
  engine_.channel->send(Kind::set_policy, control::encode(spec_.policy));
  on_policy_changed();
}

bool Run::is_decided(const std::string& target) {
  const policy::Verdict verdict = policy::Judge(spec_.policy).admit(policy::parse_destination(target));
  return verdict.allowed() || verdict.denial == Reason::explicit_deny;
}

void Run::answer(const control::Question& question) {
  engine_.channel->send(Kind::answer, control::encode(question));
}

}  // namespace pvisor::launcher
