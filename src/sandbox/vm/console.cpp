#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include "pvisor/base/error.hpp"
#include "pvisor/event/channel.hpp"
#include "pvisor/event/output_queue.hpp"
#include "pvisor/event/signals.hpp"
#include "pvisor/os/places.hpp"
#include "pvisor/os/process.hpp"
#include "pvisor/sandbox/vm_init/protocol.hpp"
#include "qemu.hpp"

namespace pvisor::sandbox {
namespace {

winsize terminal_size() {
  winsize size{};
  ioctl(STDIN_FILENO, TIOCGWINSZ, &size);
  return size;
}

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

std::uint32_t ignored_signals() {
  std::uint32_t bits = 0;
  for (int signal = 1; signal < 32; ++signal) bits |= is_ignored(signal) ? 1U << signal : 0;
  return bits;
}

/// Ends this process as another ended.
int end_like(int wait_status) {
  if (WIFSIGNALED(wait_status)) {
    std::signal(WTERMSIG(wait_status), SIG_DFL);
    stop_self(WTERMSIG(wait_status));
  }
  return exit_code_of(wait_status);
}

/// Whatever the guest says is its own business: it may only write to our streams and choose our exit code.
class VmConsole {
 public:
  VmConsole(const control::SandboxSpec& spec, int error_pipe, Fd port, Fd log)
      : has_terminal_(spec.vm->has_terminal),
        error_pipe_(error_pipe),
        guest_(reactor_, std::move(port)),
        log_(reactor_, std::move(log)),
        signals_(reactor_,
                 std::array{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH, SIGPIPE,
                            SIGXFSZ},
                 [this](int signal) { on_signal(signal); }) {
    send_config(spec, *spec.vm);
    guest_.listen([this](const Message& message) { on_message(message); },
                  [this] {
                    while (read_log()) continue;
                    give_up("the VM stopped");
                  });
    set_nonblocking(log_.fd());
    log_.whenever_readable([this] { read_log(); });
    boot_deadline_.start(std::chrono::minutes(3),
                         [this] { give_up("the VM did not start in three minutes"); });
  }

  int run() {
    reactor_.run();
    if (saved_mode_) tcsetattr(STDIN_FILENO, TCSADRAIN, &*saved_mode_);
    if (input_copier_ != 0 && kill(input_copier_, SIGKILL) == 0) wait_for_exit(input_copier_);
    return end_like(wait_status_);
  }

 private:
  void send_config(const control::SandboxSpec& spec, const control::VmSpec& vm) {
    for (const std::string& argument : spec.command) guest_.send(GuestKind::argument, argument);
    for (const std::string& variable : spec.environment) guest_.send(GuestKind::variable, variable);
    for (const auto& [path, content] : vm.files) guest_.send(GuestKind::file, path.native() + '\0' + content);
    for (const Path& path : vm.shared) guest_.send(GuestKind::share, path.native());
    for (const std::uint16_t port : spec.host_ports) {
      if (port != 0) guest_.send(GuestKind::host_port, body_of(port));
    }
    guest_.send(GuestKind::workspace, spec.workspace.native());
    guest_.send(GuestKind::hostname, places::hostname());
    const winsize size = terminal_size();
    const bool input_is_unreadable = (fcntl(STDIN_FILENO, F_GETFL) & O_ACCMODE) == O_WRONLY;
    guest_.send(GuestKind::start,
                body_of(GuestStart{geteuid(), getegid(), umask(0), vm.mtu, size.ws_row, size.ws_col,
                                   has_terminal_, isatty(STDERR_FILENO) == 1, input_is_unreadable,
                                   vm.rootfs.has_value(), ignored_signals()}));
  }

  void on_message(const Message& message) {
    const auto kind = message.as<GuestKind>();
    if (kind == GuestKind::started && !input_) start_input();
    if (kind == GuestKind::input_taken && input_) carry_input();
    if (kind == GuestKind::output || kind == GuestKind::error_output) {
      outputs_.at(kind == GuestKind::output ? 0 : 1).write(message.body);
      follow_outputs();
    }
    if (kind == GuestKind::failed) give_up("the VM could not be set up: " + message.body.substr(0, 500));
    if (kind == GuestKind::exited) {
      command_status_ = value_in<int>(message.body);
      follow_outputs();
    }
  }

  /// The guest waits while a reader of ours does. After a signal it may run ahead by more than its port
  /// holds, so that we learn of the command's end even if that reader never goes on.
  void follow_outputs() {
    std::size_t queued = 0;
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      queued += outputs_[i].size();
      if (outputs_[i].error() != 0 && !std::exchange(is_closed_[i], true))
        close_output(i + 1, outputs_[i].error());
    }
    if (command_status_ && queued == 0) return finish(*command_status_);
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
  void close_output(std::size_t stream, int error) {
    guest_.send(GuestKind::close_output, body_of(stream));
    if (error != EPIPE)
      report(fmt::format("cannot write to standard {}: {}", stream == 1 ? "output" : "error",
                         error_text(error)));
  }

  void report(const std::string& failure) const { write_all(error_pipe_, failure + "\n"); }

  void start_input() {
    boot_deadline_.cancel();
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

  void carry_input() {
    input_.when_readable([this] {
      std::array<char, 32000> chunk;
      const ssize_t size = read(input_.fd(), chunk.data(), chunk.size());
      if (size < 0) return carry_input();
      guest_.send(size > 0 ? GuestKind::input : GuestKind::input_end,
                  {chunk.data(), static_cast<std::size_t>(size)});
    });
  }

  void on_signal(int signal) {
    if (signal == SIGPIPE || signal == SIGXFSZ) return;  // The write has failed too.
    if (signal == SIGWINCH) return guest_.send(GuestKind::resize, body_of(terminal_size()));
    if (!input_ && !is_ignored(signal)) return finish(signal);  // There is no command to tell yet.
    guest_.send(GuestKind::signal, body_of(signal));
    if (is_ignored(signal)) return;
    was_signalled_ = true;
    signalled_after_exit_ = command_status_.has_value();
    follow_outputs();
  }

  bool read_log() {
    std::array<char, 4096> chunk;
    const ssize_t size = read(log_.fd(), chunk.data(), chunk.size());
    if (size == 0) log_ = {};
    if (size > 0 && log_start_.size() < 400) log_start_.append(chunk.data(), static_cast<std::size_t>(size));
    return size > 0;
  }

  void give_up(const std::string& why) {
    report(fmt::format("{}{}{}; check --kernel and --memory, or see `pvisor doctor`", why,
                       log_start_.empty() ? "" : ": ",
                       join(split(std::string_view(log_start_).substr(0, 400), "\r\n"), " | ")));
    finish(W_EXITCODE(exit_code::pvisor_failed, 0));
  }

  void finish(int wait_status) {
    wait_status_ = wait_status;
    guest_.pause();
    reactor_.stop();
  }

  bool has_terminal_;
  int error_pipe_;
  pid_t input_copier_ = 0;
  Reactor reactor_;
  Channel guest_;
  Watch log_;
  Signals signals_;
  Watch input_;
  std::array<OutputQueue, 2> outputs_{
      OutputQueue(reactor_, duplicate(STDOUT_FILENO), [this] { follow_outputs(); }),
      OutputQueue(reactor_, duplicate(STDERR_FILENO), [this] { follow_outputs(); })};
  std::array<bool, 2> is_closed_{};
  bool is_waiting_ = false;
  bool was_signalled_ = false;
  bool signalled_after_exit_ = false;
  std::optional<int> command_status_;
  Timer output_deadline_{reactor_};
  Timer boot_deadline_{reactor_};
  std::optional<termios> saved_mode_;
  std::string log_start_;
  int wait_status_ = 0;
};

}  // namespace

int run_console(const control::SandboxSpec& spec, const VmDescriptors& descriptors) {
  auto [port, guest_port] = make_socket_pair();
  auto [log, guest_log] = make_pipe();
  start_qemu(*spec.vm, descriptors, guest_port, guest_log);
  guest_port.reset();
  guest_log.reset();
  return VmConsole(spec, descriptors.error_pipe.get(), std::move(port), std::move(log)).run();
}

}  // namespace pvisor::sandbox
