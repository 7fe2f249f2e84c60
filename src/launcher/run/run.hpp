#pragma once

#include <deque>

#include "pvisor/event/signals.hpp"
#include "pvisor/launcher/live/control_server.hpp"
#include "pvisor/launcher/monitor/monitor.hpp"
#include "pvisor/launcher/run/engine_link.hpp"
#include "pvisor/launcher/run/lifecycle.hpp"
#include "pvisor/launcher/secrets/sources.hpp"
#include "recorder.hpp"
#include "resolver_follower.hpp"

namespace pvisor::launcher {

/// Owns one run, whoever its guest is. It alone talks to the engine and writes the record. It turns what
/// happens into events for the Lifecycle, and does what that says.
class Run final : ControlServer::Delegate, Monitor::Delegate {
 public:
  /// Throws, and leaves no record, if the settings are bad.
  Run(const Settings& settings, Caller caller, ExecutorKind executor, Strings command);

  /// Returns the finished record. An exception is put in the record, and passed on.
  record::RunRecord perform(const Executor& executor);

 private:
  void start(const Executor& executor);
  void start_terminating();
  void apply(const Lifecycle::Actions& actions);
  void carry_out(Lifecycle::Action action);
  void on_signal(int signal);
  void on_message(Message message);
  void on_metrics(record::Metrics report);
  void on_engine_lost(std::string why);
  void conclude();
  void finish_files();
  void report_losses();
  void finish_record(record::State state, int exit_code);

  record::RunRecord& record() override { return recorder_.record(); }
  void note(const record::Event& event) override;
  void attach(Launch::Attachment attachment) override;
  void on_guest_exit(int wait_status) override {
    last_write_ms_ = unix_ms();
    apply(lifecycle_->on_guest_exit(wait_status, Clock::now()));
  }
  void on_own_failure(std::string what) override;

  void sync(Callback done) override;
  std::string record_text() override { return record::to_text(record()); }
  void add_rule(bool allow, std::string_view target, bool is_answer) override;
  void exec(Fd socket) override { monitor_->exec(std::move(socket)); }
  bool is_decided(const std::string& target) override;
  void answer(const control::Question& question) override;

  const Settings& settings_;
  Caller caller_;
  Reactor reactor_;
  Path workspace_;
  control::RunSpec spec_;
  ResolverFollower resolver_;
  EngineLink engine_;
  Recorder recorder_;
  ControlServer control_server_;

  RunFiles files_;
  ClientSetup clients_;
  std::optional<SecretRefresher> refresher_;
  Launch launch_;
  std::unique_ptr<Monitor> monitor_;
  std::optional<Lifecycle> lifecycle_;
  std::optional<Signals> signals_;
  Timer next_deadline_{reactor_};
  std::deque<Callback> syncs_;
  std::map<std::string, std::uint64_t> denials_named_;
  std::optional<std::int64_t> last_write_ms_;  // That the workload can have made.
  bool engine_finished_ = false;
  std::optional<std::string> engine_loss_;
  bool has_own_failure_ = false;
};

}  // namespace pvisor::launcher
