#include "remote_command.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include "guest_setup.hpp"
#include "pvisor/base/error.hpp"
#include "pvisor/os/process.hpp"
#include "pvisor/sandbox/vm_init/protocol.hpp"

namespace pvisor::sandbox {
namespace {

/// Copies standard input to a pipe of our own. The original can't be made non-blocking, since the caller
/// shares it.
int copy_input(int pipe, int error_pipe) {
  close_descriptors_except({pipe, error_pipe});
  silence(STDOUT_FILENO);
  // We read whether or not the command does, so in the background we wait, and don't stop the whole job.
  std::signal(SIGTTIN, SIG_IGN);
  std::array<char, 32000> chunk;
  while (true) {
    const ssize_t size = read(STDIN_FILENO, chunk.data(), chunk.size());
    if (size < 0 && (errno == EAGAIN || (errno == EIO && isatty(STDIN_FILENO) == 1))) {
      usleep(50'000);
    } else if (size < 0 &&
               errno != EBADF) {  // After EBADF the guest has been given a stream that fails likewise.
      return write_all(error_pipe, fmt::format("cannot read standard input: {}\n", error_text(errno))) ? 0
                                                                                                       : 1;
    } else if (size <= 0 || !write_all(pipe, {chunk.data(), static_cast<std::size_t>(size)})) {
      return 0;
    }
  }
}

/// Ends this process as another ended.
int end_like(int wait_status) {
  if (WIFSIGNALED(wait_status)) {
    std::signal(WTERMSIG(wait_status), SIG_DFL);
    stop_self(WTERMSIG(wait_status));
  }
  return exit_code_of(wait_status);
}

}  // namespace

RemoteCommand::RemoteCommand(Fd channel, bool has_terminal, int error_pipe)
    : guest_(reactor_, std::move(channel)),
      has_terminal_(has_terminal),
      error_pipe_(error_pipe),
      signals_(
          reactor_,
          std::array{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH, SIGPIPE, SIGXFSZ},
          [this](int signal) { on_signal(signal); }),
      outputs_{OutputQueue(reactor_, duplicate(STDOUT_FILENO), [this] { follow_outputs(); }),
               OutputQueue(reactor_, duplicate(STDERR_FILENO), [this] { follow_outputs(); })} {
  guest_.listen([this](const Message& message) { on_message(message); },
                [this] {
                  if (!has_delivered_) on_lost();
                });
}

int RemoteCommand::run() {
  reactor_.run();
  if (saved_mode_) tcsetattr(STDIN_FILENO, TCSADRAIN, &*saved_mode_);
  if (input_copier_ != 0 && kill(input_copier_, SIGKILL) == 0) wait_for_exit(input_copier_);
  return end_like(wait_status_);
}

void RemoteCommand::on_message(const Message& message) {
  const auto kind = message.as<GuestKind>();
  if (kind == GuestKind::started && !input_) start_input();
  if (kind == GuestKind::input_taken && input_) carry_input();
  if (kind == GuestKind::output || kind == GuestKind::error_output) {
    outputs_.at(kind == GuestKind::output ? 0 : 1).write(message.body);
    follow_outputs();
  }
  if (kind != GuestKind::exited) return;
  command_status_ = value_in<int>(message.body);
  follow_outputs();
  on_exit();
}

void RemoteCommand::finish_when_written() {
  has_delivered_ = true;
  follow_outputs();
}

/// The guest waits while a reader of ours does. After a signal it may run ahead by more than its port
/// holds, so that we learn of the command's end even if that reader never goes on.
void RemoteCommand::follow_outputs() {
  std::size_t queued = 0;
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    queued += outputs_[i].size();
    if (outputs_[i].error() != 0 && !std::exchange(is_closed_[i], true))
      close_output(i + 1, outputs_[i].error());
  }
  if (command_status_ && queued == 0 && has_delivered_) return finish(*command_status_);
  if (command_status_ && was_signalled_ && !output_deadline_.running()) {
    output_deadline_.start(std::chrono::seconds(1), [this] {
      if (!WIFSIGNALED(*command_status_) && !std::exchange(signalled_after_exit_, false)) return;
      report("the command's last output was lost, since nobody read it");
      finish(*command_status_);
    });
  }
  const bool must_wait = queued > (was_signalled_ ? std::size_t{32} << 20 : 0);
  if (must_wait) guest_.pause();
  if (std::exchange(is_waiting_, must_wait) && !must_wait) guest_.resume();
}

/// The command gets SIGPIPE at its next write. It has been told that the earlier ones succeeded, so we must
/// say that they did not.
void RemoteCommand::close_output(std::size_t stream, int error) {
  guest_.send(GuestKind::close_output, body_of(stream));
  if (error != EPIPE)
    report(
        fmt::format("cannot write to standard {}: {}", stream == 1 ? "output" : "error", error_text(error)));
}

void RemoteCommand::report(const std::string& failure) const { write_all(error_pipe_, failure + "\n"); }

void RemoteCommand::start_input() {
  if (termios mode{}; has_terminal_ && tcgetattr(STDIN_FILENO, &mode) == 0) {
    saved_mode_ = mode;
    cfmakeraw(&mode);
    tcsetattr(STDIN_FILENO, TCSADRAIN, &mode);
  }
  auto [ours, theirs] = make_pipe();
  input_copier_ = spawn([this, pipe = theirs.get()] { return copy_input(pipe, error_pipe_); });
  set_nonblocking(ours.get());
  input_ = Watch(reactor_, std::move(ours));
  carry_input();
}

void RemoteCommand::carry_input() {
  input_.when_readable([this] {
    std::array<char, 32000> chunk;
    const ssize_t size = read(input_.fd(), chunk.data(), chunk.size());
    if (size < 0) return carry_input();
    guest_.send(size > 0 ? GuestKind::input : GuestKind::input_end,
                {chunk.data(), static_cast<std::size_t>(size)});
  });
}

void RemoteCommand::on_signal(int signal) {
  if (signal == SIGPIPE || signal == SIGXFSZ) return;  // The write has failed too.
  if (signal == SIGWINCH) return send_terminal_size(guest_);
  if (!input_ && !is_ignored(signal)) return finish(signal);  // There is no command to tell yet.
  guest_.send(GuestKind::signal, body_of(signal));
  if (is_ignored(signal)) return;
  was_signalled_ = true;
  signalled_after_exit_ = command_status_.has_value();
  follow_outputs();
}

void RemoteCommand::finish(int wait_status) {
  wait_status_ = wait_status;
  guest_.pause();
  reactor_.stop();
}

}  // namespace pvisor::sandbox
