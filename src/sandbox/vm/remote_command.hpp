#pragma once

#include <termios.h>

#include "pvisor/event/channel.hpp"
#include "pvisor/event/output_queue.hpp"
#include "pvisor/event/signals.hpp"

namespace pvisor::sandbox {

/// Behaves as a command at the other end of a channel does: streams, signals and exit code. Whatever that end
/// says is its own business: it may only write to our streams and choose our exit code.
class RemoteCommand {
 public:
  RemoteCommand(Fd channel, bool has_terminal, int error_pipe);
  virtual ~RemoteCommand() = default;

  int run();

 protected:
  virtual void on_message(const Message& message);
  virtual void on_exit() { finish_when_written(); }
  virtual void on_lost() = 0;

  /// Once the command has exited, and nothing but its output is left to wait for.
  void finish_when_written();
  void report(const std::string& failure) const;
  void finish(int wait_status);

  Reactor reactor_;
  Channel guest_;

 private:
  void follow_outputs();
  void close_output(std::size_t stream, int error);
  void start_input();
  void carry_input();
  void on_signal(int signal);

  bool has_terminal_;
  int error_pipe_;
  pid_t input_copier_ = 0;
  Signals signals_;
  Watch input_;
  std::array<OutputQueue, 2> outputs_;
  std::array<bool, 2> is_closed_{};
  bool is_waiting_ = false;
  bool was_signalled_ = false;
  bool signalled_after_exit_ = false;
  bool has_delivered_ = false;
  std::optional<int> command_status_;
  Timer output_deadline_{reactor_};
  std::optional<termios> saved_mode_;
  int wait_status_ = 0;
};

}  // namespace pvisor::sandbox
