#include "commands.hpp"
#include "pvisor/base/error.hpp"
#include "pvisor/launcher/cli/advice.hpp"
#include "pvisor/launcher/run/launch.hpp"

namespace pvisor::launcher {
namespace {

int attach(const Arguments& arguments) {
  const auto socket = arguments.last("socket");
  const auto shared = arguments.last("vhost-user");
  const auto process = arguments.last("pid");
  if (std::ranges::count(std::array{socket.has_value(), shared.has_value(), process.has_value()}, true) != 1)
    fail("`pvisor attach` needs one of --socket PATH, --vhost-user PATH and --pid PID");
  const std::uint64_t id = parse_number(trim(process.value_or("1"))).value_or(0);
  if (id == 0 || id > INT32_MAX)
    throw failure("--pid: '{}' is not a process id", *process)
        .with_remedy("`podman inspect -f '{{{{.State.Pid}}}}' NAME` prints one");
  const Settings settings = arguments.settings(Arguments::Defaults::ignored);
  const record::RunRecord record =
      process ? run_for_process(settings, static_cast<pid_t>(id))
              : run_for_socket(settings, socket ? *socket : *shared, shared.has_value());
  if (!settings.quiet) summarize_denials(record);
  return record.exit_code.value();
}

}  // namespace

Command attach_command() {
  return {.name = "attach",
          .summary = "Be the network of a VM or container that you start yourself",
          .example = "pvisor attach --allow example.com:443 --socket net.sock",
          .own_flags = {{"socket", "PATH", "Listen here for one VMM, as for QEMU's -netdev stream"},
                        {"vhost-user", "PATH", "Likewise for -netdev vhost-user, which is faster"},
                        {"pid", "PID", "A process in a container that has no network"}},
          .scope = Option::Scope::attach,
          .run = attach};
}

}  // namespace pvisor::launcher
