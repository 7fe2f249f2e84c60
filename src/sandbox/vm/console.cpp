#include <fcntl.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include <set>

#include "guest_setup.hpp"
#include "pvisor/base/error.hpp"
#include "pvisor/event/channel.hpp"
#include "pvisor/event/output_queue.hpp"
#include "pvisor/event/signals.hpp"
#include "pvisor/os/process.hpp"
#include "pvisor/os/sockets.hpp"
#include "pvisor/sandbox/network/multiplexer.hpp"
#include "pvisor/sandbox/vm_init/protocol.hpp"
#include "qemu.hpp"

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

/// Whatever the guest says is its own business: it may only write to our streams and choose our exit code.
class VmConsole {
 public:
  VmConsole(const control::SandboxSpec& spec, VmDescriptors& descriptors, ConsoleLinks links)
      : spec_(spec),
        has_terminal_(spec.vm->has_terminal),
        error_pipe_(descriptors.error_pipe.get()),
        init_(reactor_, std::move(descriptors.host_ports)),
        guest_(reactor_, std::move(links.messages)),
        // The supervisor judges and records these connects, as it would the workload's own.
        connections_(reactor_, std::move(links.connections), Multiplexer::Side::host,
                     [&sockets = spec.allowed_sockets](std::uint32_t target) {
                       return target < sockets.size() ? connect_to_path(sockets[target]) : Fd();
                     }),
        log_(reactor_, std::move(links.log)),
        signals_(reactor_,
                 std::array{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH, SIGPIPE,
                            SIGXFSZ},
                 [this](int signal) { on_signal(signal); }) {
    for (const std::uint16_t port : spec.vm->published_ports) listen_for(port);
    init_.listen(
        [this](const Message& message) {
          send_host_ports(guest_, control::unpack<control::HostPorts>(message.body));
        },
        [] {});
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
  /// Init takes us for the workload: it publishes what we listen on.
  void listen_for(std::uint16_t port) {
    constexpr std::size_t most_ports = 300;
    if (ports_.size() >= most_ports || !ports_.insert(port).second) return;
    if (Fd listener = listen_on({loopback_v4, port})) connections_.add(std::move(listener), port);
  }

  void on_exit(int wait_status) {
    command_status_ = wait_status;
    connections_.finish([this](std::size_t undelivered) {
      if (undelivered > 0)
        report(fmt::format(
            "{} connections to a published port or a socket were reset before they had all that was sent",
            undelivered));
      has_delivered_ = true;
      follow_outputs();
    });
    follow_outputs();
  }

  void on_message(const Message& message) {
    const auto kind = message.as<GuestKind>();
    if (kind == GuestKind::booted && !std::exchange(has_booted_, true)) send_guest_setup(guest_, spec_);
    if (kind == GuestKind::started && !input_) start_input();
    if (kind == GuestKind::input_taken && input_) carry_input();
    if (kind == GuestKind::output || kind == GuestKind::error_output) {
      outputs_.at(kind == GuestKind::output ? 0 : 1).write(message.body);
      follow_outputs();
    }
    if (kind == GuestKind::failed) give_up("the VM could not be set up: " + message.body.substr(0, 500));
    if (kind == GuestKind::listening) listen_for(value_in<std::uint16_t>(message.body));
    if (kind == GuestKind::exited) on_exit(value_in<int>(message.body));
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
    if (signal == SIGWINCH) return send_terminal_size(guest_);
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

  const control::SandboxSpec& spec_;
  bool has_booted_ = false;
  bool has_terminal_;
  int error_pipe_;
  pid_t input_copier_ = 0;
  Reactor reactor_;
  Channel init_;
  Channel guest_;
  Multiplexer connections_;
  std::set<std::uint16_t> ports_;
  bool has_delivered_ = false;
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

int run_console(const control::SandboxSpec& spec, VmDescriptors& descriptors) {
  ConsoleLinks ours;
  ConsoleLinks theirs;
  std::tie(ours.messages, theirs.messages) = make_socket_pair();
  std::tie(ours.connections, theirs.connections) = make_socket_pair();
  std::tie(ours.log, theirs.log) = make_pipe();
  start_qemu(*spec.vm, descriptors, std::move(theirs));
  return VmConsole(spec, descriptors, std::move(ours)).run();
}

}  // namespace pvisor::sandbox
