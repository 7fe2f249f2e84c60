#include "pvisor/os/process.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "pvisor/base/error.hpp"
#include "pvisor/os/console.hpp"
#include "pvisor/os/files.hpp"

namespace pvisor {

pid_t spawn(const std::function<int()>& body) {
  const pid_t child = check(fork(), "start a process");
  if (child == 0) exit_with(body);
  return child;
}

void exit_with(const std::function<int()>& body) {
  try {
    _exit(body());
  } catch (const std::exception& error) {
    tell_user(error.what());
    _exit(exit_code::pvisor_failed);
  }
}

int execute(const Strings& command, const Strings& environment) {
  const auto arguments = c_strings(command);
  auto variables = c_strings(environment);
  char** const own = std::exchange(environ, variables.data());
  execvp(arguments[0], arguments.data());
  const int error = errno;
  environ = own;
  const bool missing = error == ENOENT || error == ENOTDIR;
  const bool is_there = contains(command[0], '/') && access(command[0].c_str(), F_OK) == 0;
  const char* const absence = is_there
                                  ? "its interpreter was not found; check its first line, and its line ends"
                                  : "command not found";
  tell_user(fmt::format("{}: {}", command[0], missing ? absence : error_text(error)));
  return missing ? exit_code::not_found : exit_code::cannot_execute;
}

Output output_of(const Strings& command, const Strings& environment, int input) {
  auto [ours, theirs] = make_pipe();
  const pid_t child = spawn([&, pipe = theirs.get()] {
    if (dup2(input, STDIN_FILENO) < 0) silence(STDIN_FILENO);
    dup2(pipe, STDOUT_FILENO);
    dup2(pipe, STDERR_FILENO);
    close_descriptors_except({});
    unblock_all_signals();
    return execute(command, environment);
  });
  theirs.reset();
  std::string text = read_all(ours.get(), command[0]);
  return {wait_for_exit(child), std::move(text)};
}

void set_variable(Strings& environment, std::string_view name, std::string_view value) {
  std::erase_if(environment, [&](const std::string& entry) { return variable_name(entry) == name; });
  environment.push_back(fmt::format("{}={}", name, value));
}

Strings with_variables(Strings environment, const Strings& entries) {
  for (const std::string& entry : entries)
    set_variable(environment, variable_name(entry), variable_value(entry));
  return environment;
}

int exit_code_of(int wait_status) {
  return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

int wait_for_exit(pid_t child) {
  int status = 0;
  while (waitpid(child, &status, 0) < 0) {
    if (errno != EINTR) return exit_code::pvisor_failed;
  }
  return exit_code_of(status);
}

void close_descriptors_except(std::vector<int> kept) {
  std::sort(kept.begin(), kept.end());
  int first = 3;
  const auto close_up_to = [&](unsigned last) {
    check(close_range(static_cast<unsigned>(first), last, 0), "close inherited descriptors");
  };
  for (const int fd : kept) {
    if (fd > first) close_up_to(static_cast<unsigned>(fd - 1));
    first = std::max(first, fd + 1);
  }
  close_up_to(~0U);
}

void silence(int fd) {
  Fd null(open("/dev/null", O_RDWR));
  if (null.get() == fd) {
    null.release();
  } else {
    dup2(null.get(), fd);
  }
}

void unblock_all_signals() {
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
}

}  // namespace pvisor
