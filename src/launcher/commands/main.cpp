#include <fcntl.h>
#include <unistd.h>

#include <csignal>

#include "pvisor/launcher/commands/cli.hpp"
#include "pvisor/os/process.hpp"

int main(int count, char** arguments) {
  // Or the first file that we opened would become that stream.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) pvisor::silence(stream);
  }
  std::signal(SIGCHLD, SIG_DFL);  // Ignored, it would lose every child's exit code.
  return pvisor::launcher::dispatch({arguments + std::min(count, 1), arguments + count});
}
