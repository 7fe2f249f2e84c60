#include "pvisor/sandbox/vm_init/command.hpp"

#include <fcntl.h>
#include <grp.h>
#include <pty.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "pvisor/base/error.hpp"
#include "pvisor/event/signals.hpp"
#include "pvisor/os/process.hpp"

namespace pvisor::sandbox {
namespace {

/// Our ends and the command's ends of standard input, output and error. With a terminal, some are the same
/// file.
struct Streams {
  std::array<Fd, 3> ours;
  std::array<Fd, 3> theirs;

  explicit Streams(const GuestStart& start) {
    std::tie(theirs[0], ours[0]) = make_pipe();
    for (const std::size_t output : {1U, 2U}) std::tie(ours[output], theirs[output]) = make_pipe();
    if (start.has_terminal) {
      int master = -1;
      int terminal = -1;
      const winsize size{start.rows, start.columns};
      check(openpty(&master, &terminal, nullptr, nullptr, &size), "make a terminal");
      ours[0].reset(master);
      ours[1] = duplicate(master);
      theirs[0].reset(terminal);
      theirs[1] = duplicate(terminal);
    }
    if (start.errors_to_output)
      theirs[2] = duplicate(theirs[1].get());  // Or their lines could change places.
  }
};

void become_user(const GuestStart& start, const std::vector<gid_t>& groups) {
  // So that the command can open them again, as /dev/stdout.
  for (int stream = 0; stream < 3; ++stream) {
    if (stream != STDIN_FILENO || !start.input_is_unreadable)
      check(fchown(stream, start.user, start.group), "hand over a stream");
  }
  const rlimit descriptors{1024, 1 << 19};
  setrlimit(RLIMIT_NOFILE, &descriptors);
  check(setgroups(groups.size(), groups.data()) < 0 || setgid(start.group) < 0 ? -1 : setuid(start.user),
        "become the caller's user");
}

int become_command(const Command& config, const Streams& streams) {
  setsid();
  for (int number = 0; number < 3; ++number)
    dup2(streams.theirs.at(static_cast<std::size_t>(number)).get(), number);
  if (config.start.input_is_unreadable) dup2(open("/dev/null", O_WRONLY), STDIN_FILENO);
  if (config.start.has_terminal) ioctl(STDIN_FILENO, TIOCSCTTY, 0);
  close_descriptors_except({});
  for (int signal = 1; signal < 32; ++signal) {
    if ((config.start.ignored_signals >> signal & 1U) != 0) std::signal(signal, SIG_IGN);
  }
  unblock_all_signals();
  umask(config.start.umask);
  if (config.groups) become_user(config.start, *config.groups);
  check(chdir(config.folder.c_str()), "enter {}", config.folder.native());
  return execute(config.words, config.environment);
}

class CommandRunner {
 public:
  CommandRunner(Reactor& reactor, Channel& host, const Command& config, CommandEvents events)
      : host_(host),
        events_(std::move(events)),
        has_terminal_(config.start.has_terminal),
        signals_(reactor, std::array{SIGCHLD, SIGPIPE}, [this](int /*signal*/) { reap(); }) {
    Streams streams(config.start);
    process_ = spawn([&] { return become_command(config, streams); });
    for (std::size_t number = 0; number < 3; ++number) {
      set_nonblocking(streams.ours[number].get());
      streams_[number] = Watch(reactor, std::move(streams.ours[number]));
    }
    host_.send(GuestKind::started);
    host_.listen([this](const Message& message) { obey(message); },
                 [this, &reactor] {
                   if (process_ != 0) kill(-process_, SIGKILL);
                   reactor.stop();
                 });
    carry_output();
  }

 private:
  void obey(const Message& message) {
    const auto kind = message.as<GuestKind>();
    if (kind == GuestKind::input) {
      input_.append(as_bytes(message.body));
      carry_input();
    }
    events_.on_other_message(message);
    if (kind == GuestKind::input_end && !has_terminal_) streams_[0] = {};
    if (kind == GuestKind::close_output) streams_.at(value_in<std::size_t>(message.body)) = {};
    // From a terminal's keys, a signal is for the whole group.
    if (const auto signal = value_in<int>(message.body); kind == GuestKind::signal && process_ != 0) {
      kill(signal == SIGINT || signal == SIGQUIT ? -process_ : process_, signal);
    }
    if (const auto size = value_in<winsize>(message.body); kind == GuestKind::resize)
      ioctl(streams_[0].fd(), TIOCSWINSZ, &size);
  }

  void carry_input() {
    const ssize_t written = write(streams_[0].fd(), input_.front().data(), input_.size());
    if (written < 0 && errno != EAGAIN) return;  // The command has closed it, so we ask for no more.
    input_.consume(static_cast<std::size_t>(std::max<ssize_t>(written, 0)));
    if (input_.empty()) return host_.send(GuestKind::input_taken);
    streams_[0].when_writable([this] { carry_input(); });
  }

  /// False if there was nothing to read.
  bool carry_once(std::size_t number) {
    std::array<char, 32000> chunk;
    const ssize_t size = read(streams_.at(number).fd(), chunk.data(), chunk.size());
    if (size > 0)
      host_.send(number == 1 ? GuestKind::output : GuestKind::error_output,
                 {chunk.data(), static_cast<std::size_t>(size)});
    if (size == 0 || (size < 0 && errno != EAGAIN)) streams_.at(number) = {};
    return size > 0;
  }

  void carry_output() {
    if (host_.unsent() > 0) return host_.when_sent([this] { carry_output(); });
    for (const std::size_t number : {1U, 2U}) {
      if (!streams_.at(number)) continue;
      streams_.at(number).when_readable([this, number] {
        carry_once(number);
        carry_output();
      });
    }
  }

  void reap() {
    int status = 0;
    for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
      if (ended != process_) continue;
      process_ = 0;
      events_.on_exit();
      // What is left running may go on writing, and a pipe holds no more than this.
      for (int turns = 0; turns < 100 && (carry_once(1) || carry_once(2));) ++turns;
      host_.send(GuestKind::exited, body_of(status));
    }
  }

  Channel& host_;
  CommandEvents events_;
  bool has_terminal_;
  Signals signals_;
  pid_t process_ = 0;
  std::array<Watch, 3> streams_;
  ByteQueue input_;
};

}  // namespace

void run_command(Reactor& reactor, Channel& caller, const Command& command, CommandEvents events) {
  const CommandRunner runner(reactor, caller, command, std::move(events));
  reactor.run();
}

int serve_exec(Fd socket, Command usual) {
  close_descriptors_except({socket.get()});
  for (int stream = 0; stream < 3; ++stream) silence(stream);
  Reactor reactor;
  Channel caller(reactor, std::move(socket));
  usual.words.clear();
  while (const auto message = caller.await()) {
    const auto kind = message->as<GuestKind>();
    if (kind == GuestKind::argument) usual.words.push_back(message->body);
    // The caller's own folder, if that is the run's or lies in it.
    if (kind == GuestKind::workspace && is_within(message->body, usual.folder)) usual.folder = message->body;
    if (kind != GuestKind::start) continue;
    const GuestStart own = std::exchange(usual.start, value_in<GuestStart>(message->body));
    usual.start.user = own.user;
    usual.start.group = own.group;
    run_command(reactor, caller, usual, {[](const Message& /*other*/) {}, [] {}});
    break;
  }
  return 0;
}

}  // namespace pvisor::sandbox
