#pragma once

#include <map>

#include "pvisor/control/protocol.hpp"
#include "pvisor/event/listener.hpp"
#include "pvisor/event/task_set.hpp"
#include "pvisor/launcher/live/live.hpp"

namespace pvisor::launcher {

/// Where `status`, `allow`, `deny` and `watch` reach a live run, and where its questions wait for them.
class ControlServer {
 public:
  class Delegate {
   public:
    /// Calls back once the engine has caught up with all that it was told, and has reported.
    virtual void sync(Callback done) = 0;
    virtual std::string record_text() = 0;
    /// Throws if the rule can't be added.
    virtual void add_rule(bool allow, std::string_view target, bool is_answer) = 0;
    virtual void exec(Fd socket) = 0;
    /// Whether the policy now has a rule for it.
    virtual bool is_decided(const std::string& target) = 0;
    virtual void answer(const control::Question& question) = 0;

   protected:
    ~Delegate() = default;
  };

  ControlServer(Reactor& reactor, const record::RunFolder& folder, Delegate& run, Duration patience);
  ControlServer(const ControlServer&) = delete;
  ~ControlServer();

  void show(std::string_view events);
  void ask(const control::Question& question, const std::string& asked_by);

 private:
  struct Caller;
  struct Waiting {
    LiveQuestion shown;
    std::vector<std::uint64_t> ids;  // The engine's.
    Timer deadline;
  };

  void serve(Caller& caller, Message message);
  void add_rule(bool allow, std::string_view target, bool is_answer);
  void take_answer(std::string_view text);
  void settle(const std::string& target, control::Question answer);
  void tell_watchers(LiveKind kind, std::string_view body);

  Reactor& reactor_;
  record::RunFolder folder_;
  Delegate& run_;
  Duration patience_;
  std::map<std::string, Waiting> waiting_;
  bool has_hinted_ = false;
  TaskSet<Caller> callers_;
  Listener listener_;
};

}  // namespace pvisor::launcher
