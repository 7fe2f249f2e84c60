#include <fcntl.h>
#include <unistd.h>

#include <csignal>

#include "commands.hpp"
#include "pvisor/os/console.hpp"

int main(int count, char** arguments) {
  pvisor::occupy_closed_streams();
  std::signal(SIGCHLD, SIG_DFL);  // Ignored, it would lose every child's exit code.
  return pvisor::launcher::dispatch({arguments + std::min(count, 1), arguments + count});
}
