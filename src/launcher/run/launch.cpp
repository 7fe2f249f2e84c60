#include "pvisor/launcher/run/launch.hpp"

#include "run.hpp"

namespace pvisor::launcher {

record::RunRecord run_workload(const Settings& settings) {
  check_for_run(settings);
  const std::array<Executor, 3> executors{launch_on_host, launch_in_vm, launch_in_container};
  return Run(settings, Caller::examine(settings.passed_descriptors), settings.executor, settings.command)
      .perform(executors.at(static_cast<std::size_t>(settings.executor)));
}

record::RunRecord run_for_socket(const Settings& settings, const Path& path, bool is_vhost_user) {
  check_for_attach(settings);
  return Run(settings, {}, ExecutorKind::vm, {"attach", is_vhost_user ? "--vhost-user" : "--socket", path})
      .perform([&](const LaunchRequest& /*request*/) {
        return attach_to_socket(
            path, is_vhost_user ? control::Kind::attach_vhost_user : control::Kind::attach_stream);
      });
}

record::RunRecord run_for_process(const Settings& settings, pid_t process) {
  check_for_attach(settings);
  return Run(settings, {}, ExecutorKind::container, {"attach", "--pid", std::to_string(process)})
      .perform([&](const LaunchRequest& request) { return attach_to_process(request, process); });
}

}  // namespace pvisor::launcher
