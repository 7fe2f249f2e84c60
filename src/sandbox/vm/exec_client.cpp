#include <sys/wait.h>
#include <unistd.h>

#include "guest_setup.hpp"
#include "pvisor/os/console.hpp"
#include "pvisor/os/process.hpp"
#include "pvisor/sandbox/vm/machine.hpp"
#include "remote_command.hpp"

namespace pvisor::sandbox {
namespace {

class ExecClient final : public RemoteCommand {
 public:
  ExecClient(Fd socket, const Path& folder, const Strings& command, bool has_terminal)
      : RemoteCommand(std::move(socket), has_terminal, STDERR_FILENO) {
    for (const std::string& argument : command) guest_.send(GuestKind::argument, argument);
    guest_.send(GuestKind::workspace, folder.native());
    guest_.send(GuestKind::start, body_of(describe_caller(has_terminal)));
  }

 private:
  void on_lost() override {
    tell_user("the run ended before this command did");
    finish(W_EXITCODE(exit_code::pvisor_failed, 0));
  }
};

}  // namespace

int run_exec_client(Fd socket, const Path& folder, const Strings& command) {
  const bool has_terminal = tcgetpgrp(STDIN_FILENO) == getpgrp() && isatty(STDOUT_FILENO) == 1;
  return ExecClient(std::move(socket), folder, command, has_terminal).run();
}

}  // namespace pvisor::sandbox
