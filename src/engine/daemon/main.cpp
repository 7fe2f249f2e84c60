#include <malloc.h>

#include <csignal>

#include "confinement.hpp"
#include "engine_process.hpp"
#include "pvisor/base/error.hpp"
#include "pvisor/os/console.hpp"
#include "pvisor/os/process.hpp"
#include "shared_daemon.hpp"

namespace pvisor::engine {
namespace {

constexpr std::string_view help = R"(Usage: pvisord

Be the network of this user's pvisor runs. It listens on $XDG_RUNTIME_DIR/pvisor/control.sock, or on a
socket from systemd. It is optional: when none listens, each run starts an engine of its own.

Options:
  --version   Print the version
  --help      Print this help

Example:
  systemctl --user enable --now pvisord.socket
)";

/// A private engine serves the one launcher on descriptor 3, and ends with it.
int serve(bool shared) {
  raise_descriptor_limit();
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);
  // Buffers come and go with every burst. Mapping and trimming each would cost more than copying it.
  mallopt(M_MMAP_THRESHOLD, 4 << 20);
  mallopt(M_TRIM_THRESHOLD, 8 << 20);

  if (shared) return run_shared_daemon();
  const control::Greeting greeting = control::Greeting::own();
  const SeccompFilter filter = engine_filter();
  give_up_files();
  return run_engine(Fd(3), greeting, filter, nullptr);
}

}  // namespace
}  // namespace pvisor::engine

int main(int count, char** arguments) {
  using namespace pvisor;
  const std::string_view option = count > 1 ? arguments[1] : "";
  if (count == 1 || (count == 2 && option == "--private"))
    exit_with([&] { return engine::serve(count == 1); });
  if (option == "--help" || option == "-h") exit_with([] { return print(engine::help); });
  if (option == "--version") exit_with([] { return print("pvisord " PVISOR_VERSION "\n"); });
  tell_user(fmt::format("pvisord takes no argument '{}'; see `pvisord --help`", option));
  return exit_code::usage;
}
