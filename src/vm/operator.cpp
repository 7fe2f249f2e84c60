#include <sys/ioctl.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include "pvisor/base/channel.hpp"
#include "pvisor/base/error.hpp"
#include "pvisor/base/process.hpp"
#include "pvisor/base/signals.hpp"
#include "pvisor/guest/protocol.hpp"
#include "qemu.hpp"

namespace pvisor::vm {
namespace {

using guest::bytes_of;
using guest::Kind;

winsize terminal_size() {
  winsize size{};
  ioctl(STDIN_FILENO, TIOCGWINSZ, &size);
  return size;
}

/// Standard input through a pipe of our own. Waiting on the original would make it non-blocking for the
/// caller too.
Fd pipe_from_input() {
  auto [ours, theirs] = make_pipe();
  spawn([pipe = theirs.get()] {
    close_descriptors_except({pipe});
    silence(STDOUT_FILENO);
    std::array<char, 32000> chunk;
    for (ssize_t size = 0; (size = read(STDIN_FILENO, chunk.data(), chunk.size())) > 0;) {
      if (!write_all(pipe, {chunk.data(), static_cast<std::size_t>(size)})) break;
    }
    return 0;
  });
  return std::move(ours);
}

/// Whatever the guest says is its own business: it may only write to our streams and choose our exit code.
class Operator {
 public:
  Operator(const Machine& machine, Fd port, Fd log)
      : has_terminal_(isatty(STDIN_FILENO) == 1 && isatty(STDOUT_FILENO) == 1),
        guest_(reactor_, std::move(port)),
        log_(reactor_, std::move(log)),
        signals_(reactor_,
                 std::array{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH, SIGPIPE},
                 [this](int signal) { on_signal(signal); }) {
    send_order(machine);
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
    if (!problem_.empty()) tell_user(problem_);
    return exit_code_;
  }

 private:
  void send_order(const Machine& machine) {
    for (const std::string& argument : machine.command) guest_.send(Kind::argument, argument);
    for (const std::string& variable : machine.environment) guest_.send(Kind::variable, variable);
    for (const auto& [path, content] : machine.files) guest_.send(Kind::file, path.native() + '\0' + content);
    for (const Path& path : shared_paths(machine)) guest_.send(Kind::share, path.native());
    for (const std::uint16_t port : machine.host_ports) guest_.send(Kind::host_port, bytes_of(port));
    guest_.send(Kind::workspace, machine.workspace.native());
    std::array<char, 256> hostname{};
    gethostname(hostname.data(), hostname.size() - 1);
    guest_.send(Kind::hostname, hostname.data());
    const winsize size = terminal_size();
    guest_.send(Kind::start, bytes_of(guest::Start{geteuid(), getegid(), umask(0),
                                                   machine.link ? machine.mtu : std::uint16_t{0}, size.ws_row,
                                                   size.ws_col, has_terminal_, isatty(STDERR_FILENO) == 1,
                                                   machine.rootfs.has_value()}));
  }

  void on_message(const Message& message) {
    const auto kind = message.as<Kind>();
    if (kind == Kind::started && !input_) start_input();
    if (kind == Kind::input_taken && input_) carry_input();
    if (kind == Kind::output || kind == Kind::error_output) {
      const std::size_t stream = kind == Kind::output ? STDOUT_FILENO : STDERR_FILENO;
      if (!write_all(static_cast<int>(stream), message.body))
        guest_.send(Kind::close_output, bytes_of(stream));
    }
    if (kind == Kind::failed) give_up("the VM could not be set up: " + message.body.substr(0, 500));
    if (kind == Kind::exited) finish(guest::from_bytes<int>(message.body));
  }

  void start_input() {
    boot_deadline_.cancel();
    if (termios mode{}; has_terminal_ && tcgetattr(STDIN_FILENO, &mode) == 0) {
      saved_mode_ = mode;
      cfmakeraw(&mode);
      tcsetattr(STDIN_FILENO, TCSADRAIN, &mode);
    }
    input_ = Watch(reactor_, pipe_from_input());
    carry_input();
  }

  void carry_input() {
    input_.when_readable([this] {
      std::array<char, 32000> chunk;
      const ssize_t size = read(input_.fd(), chunk.data(), chunk.size());
      if (size < 0) return carry_input();
      guest_.send(size > 0 ? Kind::input : Kind::input_end, {chunk.data(), static_cast<std::size_t>(size)});
    });
  }

  void on_signal(int signal) {
    if (signal == SIGPIPE) return;
    if (signal == SIGWINCH) return guest_.send(Kind::resize, bytes_of(terminal_size()));
    if (!input_) return finish(128 + signal);  // There is no command to tell yet.
    guest_.send(Kind::signal, bytes_of(signal));
  }

  bool read_log() {
    std::array<char, 4096> chunk;
    const ssize_t size = read(log_.fd(), chunk.data(), chunk.size());
    if (size == 0) log_ = {};
    if (size > 0 && log_start_.size() < 400) log_start_.append(chunk.data(), static_cast<std::size_t>(size));
    return size > 0;
  }

  void give_up(const std::string& why) {
    problem_ = fmt::format("{}{}{}; check --kernel and --memory, or see `pvisor doctor`", why,
                           log_start_.empty() ? "" : ": ",
                           join(split(std::string_view(log_start_).substr(0, 400), "\r\n"), " | "));
    finish(exit_code::pvisor_failed);
  }

  void finish(int exit_code) {
    exit_code_ = exit_code;
    guest_.pause();
    reactor_.stop();
  }

  bool has_terminal_;
  Reactor reactor_;
  Channel guest_;
  Watch log_;
  Signals signals_;
  Watch input_;
  Timer boot_deadline_{reactor_};
  std::optional<termios> saved_mode_;
  std::string log_start_;
  std::string problem_;
  int exit_code_ = exit_code::pvisor_failed;
};

}  // namespace

int operate(const Machine& machine) {
  auto [port, guest_port] = make_socket_pair();
  auto [log, guest_log] = make_pipe();
  start_qemu(machine, guest_port, guest_log);
  guest_port.reset();
  guest_log.reset();
  return Operator(machine, std::move(port), std::move(log)).run();
}

}  // namespace pvisor::vm
