#include "run.hpp"

#include <sys/wait.h>

#include "live_rules.hpp"
#include "pvisor/launcher/host/host_network.hpp"
#include "pvisor/os/console.hpp"
#include "pvisor/os/places.hpp"
#include "pvisor/os/process.hpp"
#include "pvisor/tree/tree.hpp"
#include "run_spec.hpp"

namespace pvisor::launcher {

using control::Kind;
using record::State;
using Action = Lifecycle::Action;

Run::Run(const Settings& settings, Caller caller, ExecutorKind executor, Strings command)
    : settings_(settings),
      caller_(std::move(caller)),
      workspace_(places::current()),
      spec_(make_run_spec(settings, workspace_)),
      resolver_(reactor_, spec_.resolver),
      engine_(link_to_engine(reactor_)),
      recorder_(reactor_),
      control_server_(reactor_, recorder_.folder(), *this, settings.ask_timeout),
      files_(reactor_, settings, workspace_, recorder_.folder().id()) {
  // A write that fails must be an error. They are blocked, not ignored, so that the workload gets them as the
  // caller had them.
  const sigset_t write_errors = signal_set(std::array{SIGPIPE, SIGXFSZ});
  sigprocmask(SIG_BLOCK, &write_errors, nullptr);
  record::RunRecord& run = record();
  spec_.run_id = run.run_id;
  run.name = settings.name;
  run.command = std::move(command);
  run.executor = name_of(executor);
  run.workspace = workspace_;
  run.engine = engine_.private_process != 0 ? "private" : "shared";
  run.network_policy = spec_.policy;
  run.settings = settings.lasting;
  run.passed_sockets = caller_.passed_sockets;
}

record::RunRecord Run::perform(const Executor& executor) try {
  if (settings_.report) recorder_.open_report(*settings_.report);
  start(executor);
  if (launch_.failure) {
    tell_user(record().error.emplace(launch_.failure->error.what()));
    finish_record(State::failed, launch_.failure->exit_code);
    return record();
  }
  while (lifecycle_->state() != Lifecycle::State::ended) reactor_.run();
  conclude();
  return record();
} catch (const std::runtime_error& error) {
  record().error = error.what();
  finish_record(State::failed, exit_code::pvisor_failed);
  throw;
}

/// The engine starts before the sandbox here, since that needs its certificate.
void Run::start_terminating() {
  spec_.authorities = read_authorities();
  engine_.channel->send(Kind::start, control::encode(spec_));
  std::optional<Message> answer;
  while (!answer || answer->as<Kind>() != Kind::trust) {
    answer = engine_.channel->await(
        std::min<Duration>(Lifecycle::longest_start, settings_.timeout.value_or(Lifecycle::longest_start)));
    if (!answer) throw failure("pvisord does not answer").with_remedy("restart it");
    if (answer->as<Kind>() == Kind::error) fail("{}", answer->body);
  }
  clients_ = set_up_clients(std::filesystem::canonical(recorder_.folder().path()) / "trust",
                            control::decode<control::Trust>(answer->body), spec_.authorities, spec_.secrets,
                            settings_.variables);
  files_.show_trust_folder(clients_.folder);
  refresher_.emplace(reactor_, settings_, workspace_, [this](const control::SecretValue& value) {
    engine_.channel->send(Kind::set_secret, control::encode(value));
  });
  for (const control::Secret& secret : spec_.secrets) {
    for (const policy::Rule& host : secret.hosts)
      record().secrets[secret.name.empty() ? host.origin : secret.name].push_back(host.target());
  }
}

void Run::start(const Executor& executor) {
  const bool terminates = !spec_.policy.terminated.empty();
  if (terminates) start_terminating();
  const LaunchRequest request{
      reactor_, settings_, spec_, workspace_, recorder_.folder().path(), caller_, resolver_.hosts_file(),
      files_,   clients_};
  launch_ = executor(request);
  record().network_interception = launch_.interception;
  record().degradations = launch_.degradations;
  record().files = files_.record();
  if (launch_.failure) return;
  const record::Driver driver = launch_.interception.driver;
  check_driver(settings_, spec_.policy, driver);
  if (settings_.ask && !settings_.quiet && isatty(STDERR_FILENO) == 1)
    tell_user(
        fmt::format("this run will ask; answer with `pvisor watch {}` in another terminal", record().run_id));
  for (const std::string& notice : launch_.notices) tell_user(notice);
  for (const std::string& notice : settings_.quiet ? Strings() : files_.notices()) tell_user(notice);

  if (terminates && !launch_.sandbox) {
    tell_user(fmt::format("have the guest trust {}", (clients_.folder / "authority.pem").native()));
    for (const control::Secret& secret : spec_.secrets) {
      if (!secret.name.empty())
        tell_user(fmt::format("in the guest, set {}={}", secret.name, secret.placeholder));
    }
  }
  if (!terminates) {
    if (driver == record::Driver::proxy || !spec_.routes.empty()) spec_.authorities = read_authorities();
    engine_.channel->send(Kind::start, control::encode(spec_));
  }
  for (Launch::Attachment& attachment : launch_.attachments)
    engine_.channel->send(attachment.kind, {}, std::move(attachment.descriptors));
  resolver_.follow(*engine_.channel);
  sync([this] { apply(lifecycle_->on_engine_ready(Clock::now())); });
  engine_.channel->listen([this](Message message) { on_message(std::move(message)); },
                          [this] { on_engine_lost("pvisord was killed"); });

  if (launch_.sandbox) record().network_interception.covers |= launch_.sandbox->coverage();
  monitor_ = launch_.sandbox ? monitor_workload(request, *this, *launch_.sandbox, engine_.private_process)
                             : monitor_attached(reactor_, *this, launch_);
  // Last, so that a run which can't start leaves an earlier one alone.
  if (settings_.pcap) recorder_.open_pcap(*settings_.pcap);
  const auto signals =
      launch_.sandbox ? std::span<const int>(forwarded_signals) : std::span<const int>(ending_signals);
  signals_.emplace(reactor_, signals, [this](int signal) { on_signal(signal); });
  lifecycle_.emplace(settings_.timeout, launch_.sandbox != nullptr, Clock::now());
  apply({});
}

void Run::apply(const Lifecycle::Actions& actions) {
  for (const Action action : actions) carry_out(action);
  if (lifecycle_->state() == Lifecycle::State::ended) return reactor_.stop();
  if (const auto time = lifecycle_->next_deadline())
    next_deadline_.start(*time - Clock::now(), [this] { apply(lifecycle_->on_time(Clock::now())); });
}

void Run::carry_out(Action action) {
  switch (action) {
    case Action::start_guest: {
      recorder_.save_first();
      if (!settings_.timeout) return monitor_->start({});
      const std::string deadline = std::to_string(
          std::chrono::ceil<std::chrono::milliseconds>(*settings_.timeout + Lifecycle::grace).count());
      engine_.channel->send(Kind::set_deadline, deadline);
      return monitor_->start(deadline);
    }
    case Action::terminate_guest:
      return monitor_->signal(SIGTERM);
    case Action::kill_guest:
      return monitor_->kill();
    case Action::kill_sandbox:
      return monitor_->kill_sandbox();
    case Action::finish_engine:
      return engine_.channel->send(Kind::finish);
    case Action::ping_engine:
      return sync([this] { lifecycle_->on_engine_answer(); });
    case Action::abort_engine:
      return engine_.channel->send(Kind::abort);
    case Action::announce_delivery:
      if (!settings_.quiet) tell_user("still delivering what the workload sent; Ctrl-C gives up on it");
      return;
  }
}

void Run::on_signal(int signal) {
  if (lifecycle_->state() == Lifecycle::State::running) monitor_->signal(signal);
  // A shell starts a background job with SIGINT ignored, and it can still be sent one. nohup means what it
  // says.
  if (contains(ending_signals, signal) && (signal != SIGHUP || !is_ignored(signal)))
    apply(lifecycle_->on_ending_signal(signal, Clock::now()));
}

void Run::on_message(Message message) {
  switch (message.as<Kind>()) {
    case Kind::events:
      recorder_.add_events(message.body);
      return control_server_.show(message.body);
    case Kind::metrics:
      return on_metrics(control::decode<record::Metrics>(message.body));
    case Kind::captures:
      return recorder_.add_captures(message.body);
    case Kind::packets:
      return recorder_.add_packets(message.body);
    case Kind::question: {
      const auto question = control::decode<control::Question>(message.body);
      return monitor_->name_asker(question.source, [this, question](const std::string& asker) {
        control_server_.ask(question, asker);
      });
    }
    case Kind::synced: {
      record().network_interception.covers |= control::decode<record::Coverage>(message.body);
      if (syncs_.empty()) return;
      const Callback done = std::move(syncs_.front());
      syncs_.pop_front();
      return done();
    }
    case Kind::link_closed:
      if (!message.body.empty()) on_own_failure(std::move(message.body));
      return monitor_->on_link_closed();
    case Kind::finished:
      engine_finished_ = true;
      return apply(lifecycle_->on_engine_finished(Clock::now()));
    case Kind::error:
      return on_engine_lost(std::move(message.body));
    default:
      return;
  }
}

void Run::on_metrics(record::Metrics report) {
  for (const auto& entry : report.targets) {
    const std::string target = entry.second.to_string();
    // A socket's number is used again, so an old denial is not looked up anew.
    if (entry.second.source == 0 ||
        std::exchange(denials_named_[target], entry.second.denied) == entry.second.denied)
      continue;
    monitor_->name_asker(entry.second.source, [this, target](const std::string& asker) {
      if (!asker.empty()) record().asked_by[target] = asker;
    });
  }
  recorder_.add_metrics(std::move(report));
}

void Run::on_engine_lost(std::string why) {
  if (engine_loss_ || engine_finished_) return;
  engine_loss_ = std::move(why);
  apply(lifecycle_->on_engine_lost(Clock::now()));
}

void Run::on_own_failure(std::string what) {
  has_own_failure_ = true;
  tell_user(record().error.emplace(std::move(what)));
}

void Run::conclude() {
  const Lifecycle& end = *lifecycle_;
  record::RunRecord& run = record();
  const record::Counters& counters = run.network_interception_metrics.counters;
  const bool was_stopped =
      end.timed_out() || end.ending_signal() || WIFSIGNALED(end.wait_status().value_or(0));
  if (const auto failure = recorder_.close_pcap(was_stopped)) on_own_failure(*failure);
  finish_files();
  if (end.timed_out() && launch_.sandbox)
    tell_user(run.error.emplace("the time that --timeout allows ran out"));
  report_losses();

  int code = exit_code_of(end.wait_status().value_or(0));
  bool cancelled = WIFSIGNALED(end.wait_status().value_or(0));
  // A signal during the delivery counts only if it cost something.
  const bool signal_decides = end.ending_signal() && code == 0 &&
                              (!end.wait_status() || counters.undelivered_flows > 0 || !engine_finished_);
  if (end.timed_out() || signal_decides) {
    code = end.timed_out() ? exit_code::timed_out : 128 + *end.ending_signal();
    cancelled = true;
  }
  if (code == 0 && (has_own_failure_ || end.engine_is_unresponsive())) code = exit_code::pvisor_failed;
  if (code == 0 && settings_.fail_on_deny && counters.unforeseen_denials > 0) code = exit_code::denied;
  State state = cancelled ? State::cancelled : (code == 0 ? State::completed : State::failed);

  if (engine_loss_) {
    tell_user(fmt::format("{}, so the run was ended; run the command again", *engine_loss_));
    record::mark_interrupted(run, *engine_loss_);
    return finish_record(State::interrupted, exit_code::pvisor_failed);
  }
  if (end.engine_is_unresponsive()) {
    if (engine_.private_process != 0) kill(engine_.private_process, SIGKILL);
    tell_user("pvisord does not answer, so what the workload sent last may be undelivered");
    record::mark_interrupted(run, "pvisord does not answer");
    state = State::interrupted;
  }
  finish_record(state, code);
}

/// A VM or a container can write for as long as its sandbox lasts.
void Run::finish_files() {
  if (launch_.sandbox) launch_.sandbox->end();
  if (settings_.executor != ExecutorKind::host) last_write_ms_ = unix_ms();
  // The run's own certificate stays with its record.
  for (const char* spent : {"bundle.pem", "node.pem", "java.jks"}) {
    if (!clients_.folder.empty()) unlink((clients_.folder / spent).c_str());
  }
  for (std::string& failure : files_.finish()) on_own_failure(std::move(failure));
  record().files = files_.record();
}

void Run::report_losses() {
  const record::RunRecord& run = record();
  const record::Counters& counters = run.network_interception_metrics.counters;
  if (counters.undelivered_flows > 0) {
    tell_user(fmt::format(
        "{} flows were reset before their upstream had taken all that was sent; see `pvisor logs {}`",
        counters.undelivered_flows, run.run_id));
  }
  if (counters.captures_dropped > 0)
    tell_user(
        fmt::format("{} packets or model calls were left out of their capture", counters.captures_dropped));
}

void Run::finish_record(State state, int exit_code) {
  record().state = state;
  record().exit_code = exit_code;
  record().finished_at_unix_ms = tree::await_stamps_after(last_write_ms_.value_or(unix_ms()));
  if (const auto failure = recorder_.write_report()) {
    on_own_failure(*failure);
    if (exit_code == 0) record().exit_code = exit_code::pvisor_failed;
    if (exit_code == 0) record().state = State::failed;
  }
  recorder_.save_last();
}

void Run::note(const record::Event& event) { engine_.channel->send(Kind::note, event.to_line(spec_.run_id)); }

void Run::attach(Launch::Attachment attachment) {
  engine_.channel->send(attachment.kind, {}, std::move(attachment.descriptors));
  sync([] {});  // For the coverage that it brings.
}

void Run::sync(Callback done) {
  syncs_.push_back(std::move(done));
  engine_.channel->send(Kind::sync);
}

void Run::add_rule(bool allow, std::string_view target, bool is_answer) {
  note(add_live_rule(spec_.policy, allow, target, is_answer, record().network_interception.driver));
  record().network_policy = spec_.policy;
  engine_.channel->send(Kind::set_policy, control::encode(spec_.policy));
  monitor_->on_policy_change();
}

bool Run::is_decided(const std::string& target) {
  const policy::Judge judge(spec_.policy);
  const policy::Verdict verdict = policy::is_request_target(target)
                                      ? judge.admit_request(policy::Request::parse(target))
                                      : judge.admit(policy::parse_destination(target));
  return verdict.allowed() || verdict.denial == Reason::explicit_deny;
}

void Run::answer(const control::Question& question) {
  engine_.channel->send(Kind::answer, control::encode(question));
}

}  // namespace pvisor::launcher
