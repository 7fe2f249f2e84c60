#pragma once

#include <deque>

#include "pvisor/launcher/config/settings.hpp"
#include "pvisor/launcher/run/control_server.hpp"
#include "pvisor/launcher/run/engine_link.hpp"
#include "pvisor/launcher/run/recorder.hpp"

namespace pvisor::launcher {

/// What every run has, whoever its guest is: an engine, a record and a desk.
class Run final : ControlServer::Delegate {
 public:
  /// Throws, and leaves no record, if the settings are bad.
  Run(Reactor& reactor, const Settings& settings, std::string_view executor);

  Reactor& reactor() { return reactor_; }
  const Settings& settings() const { return settings_; }
  const Path& workspace() const { return workspace_; }
  const control::RunSpec& spec() const { return spec_; }
  record::RunRecord& record() { return recorder_.record(); }
  pid_t private_engine() const { return engine_.private_process; }

  /// Runs `work`, which drives the run to its end. An exception from it is put in the record, and passed on.
  record::RunRecord conduct(const Callback& work);

  // In this order.
  void start(record::Driver driver);
  void attach(control::Kind kind, std::vector<Fd> descriptors) {
    engine_.channel->send(kind, {}, std::move(descriptors));
  }
  /// Waits for the engine to be ready, and writes the record. Only then may the guest start.
  void begin();
  /// Waits for what the guest sent to be delivered, unless `cut_short` is called, and completes the record.
  void end(int exit_code, bool cancelled);
  void cut_short();

  void note(const record::Event& event);
  /// Waits for the engine to catch up.
  void settle();
  bool engine_is_lost() const { return lost_.has_value(); }

  Callback on_engine_lost = [] {};
  Callback on_link_closed = [] {};
  Callback on_policy_changed = [] {};

 private:
  void on_message(Message message);
  void lose_engine(std::string why);
  void follow_resolver();

  void sync(Callback done) override;
  std::string record_text() override { return record::to_text(record()); }
  void add_rule(bool allow, std::string_view target) override;
  bool is_decided(const std::string& target) override;
  void answer(const control::Question& question) override;

  Reactor& reactor_;
  const Settings& settings_;
  Path workspace_;
  control::RunSpec spec_;
  EngineLink engine_;
  Recorder recorder_;
  ControlServer control_server_;
  std::deque<Callback> syncs_;
  std::optional<std::string> lost_;
  bool finished_ = false;
  Timer next_resolver_look_;
};

}  // namespace pvisor::launcher
