#include <unistd.h>

#include <deque>

#include "pvisor/base/error.hpp"
#include "pvisor/launcher/executor/executor.hpp"
#include "pvisor/launcher/executor/podman.hpp"
#include "pvisor/launcher/plan/environment.hpp"
#include "pvisor/launcher/plan/guest_files.hpp"
#include "pvisor/os/places.hpp"
#include "pvisor/os/process.hpp"
#include "pvisor/tree/tree.hpp"

namespace pvisor::launcher {
namespace {

namespace fs = std::filesystem;

/// Podman reads the option as a line of CSV.
std::string mount_option(const Strings& fields) {
  Strings quoted;
  for (const std::string& field : fields) {
    std::string text = "\"";
    for (const char c : field) text.append(c == '"' ? 2 : 1, c);
    quoted.push_back(text + '"');
  }
  return "--mount=" + join(quoted, ",");
}

std::string bind_option(const Path& from, const Path& at, bool read_only) {
  return mount_option({"type=bind", "source=" + from.native(), "destination=" + at.native(),
                       read_only ? "ro=true" : "rw=true"});
}

/// No supervisor sees a container's connects, so the host's sockets in a shared folder must be covered.
void hide_sockets_in(const std::string& shared, control::FilePlan& plan) {
  for (std::deque<std::string> folders{shared}; !folders.empty(); folders.pop_front()) {
    for (const tree::Entry& entry : tree::list(tree::open_folder(folders.front()))) {
      if (entry.type == DT_DIR) folders.push_back(tree::child_of(folders.front(), entry.name));
      if (entry.type != DT_SOCK) continue;
      const Path path = Path(folders.front()) / entry.name;
      if (plan.access_at(path) != control::FileAccess::hidden) plan.rules[path] = control::FileAccess::hidden;
    }
  }
}

/// The container sees the shared paths and nothing else of the host, so only the rules below them matter.
Strings mount_options(const PlannedFiles& planned) {
  control::FilePlan plan = planned.plan;
  Strings options;
  for (const Path& shared : planned.shared) {
    if (shared == "/")
      throw failure("a container cannot share the root folder").with_remedy("run from another");
    hide_sockets_in(shared, plan);
    auto rules = plan.rules_below(shared);
    rules.emplace(rules.begin(), shared, plan.access_at(shared));
    for (const Path& name : plan.pinned) {
      if (name != shared && is_within(name, shared) && !fs::is_symlink(name))
        rules.emplace_back(name, control::FileAccess::in_place);
    }
    for (const auto& [path, access] : rules) {
      if (access != control::FileAccess::hidden) {
        options.push_back(bind_option(path, path, access != control::FileAccess::in_place));
      } else if (fs::is_directory(path)) {
        options.push_back(
            mount_option({"type=tmpfs", "destination=" + path.native(), "ro=true", "notmpcopyup"}));
      } else {
        options.push_back(bind_option("/dev/null", path, true));
      }
    }
  }
  return options;
}

void create(const Podman& podman, const LaunchRequest& request, const std::string& name,
            std::optional<std::uint16_t> proxy_port) {
  const Settings& settings = request.settings;
  Strings arguments{
      "create", "--name=" + name, "--interactive", "--pull=never", "--http-proxy=false", "--log-driver=none",
      // Under SELinux it could not read the project, and relabelling that would outlast the run.
      "--security-opt=label=disable", proxy_port ? "--network=host" : "--network=none"};
  if (isatty(STDIN_FILENO) == 1 && isatty(STDOUT_FILENO) == 1) arguments.emplace_back("--tty");
  if (settings.memory_mib) arguments.push_back(fmt::format("--memory={}m", *settings.memory_mib));
  if (settings.cpus) arguments.push_back(fmt::format("--cpus={}", *settings.cpus));
  const PlannedFiles& planned = request.files.prepare(
      {Renderer::Tool::mounts, Renderer::View::shared_only, proxy_port.has_value(),
       proxy_port ? "the proxy confines nothing" : "a container's volumes are written in place"});
  if (std::ranges::any_of(planned.shared,
                          [&](const Path& shared) { return is_within(request.workspace, shared); }))
    arguments.push_back("--workdir=" + request.workspace.native());
  for (std::string& option : mount_options(planned)) arguments.push_back(std::move(option));
  if (!proxy_port) {
    const Path resolv_conf = request.run_folder / "resolv.conf";
    write_file(resolv_conf, guest_resolv_conf(), 0644);
    arguments.push_back(bind_option(resolv_conf, "/etc/resolv.conf", true));
  }
  // Values go by Podman's environment, since any user can read its command line.
  const Strings environment = request.environment(proxy_port);
  for (const std::string& entry : environment)
    arguments.push_back(fmt::format("--env={}", variable_name(entry)));
  if (settings.rootfs) arguments.emplace_back("--rootfs");
  arguments.push_back(settings.rootfs ? settings.rootfs->native() + ":O" : settings.image.value());
  arguments.insert(arguments.end(), settings.command.begin(), settings.command.end());
  podman.require(arguments, environment);
}

}  // namespace

Launch launch_in_container(const LaunchRequest& request) {
  const Settings& settings = request.settings;
  const Podman podman(environment_without_keys(settings, request.spec.secrets),
                      workload_places(request.workspace));
  const std::string name = "pvisor-" + request.spec.run_id;
  if (settings.image && podman.attempt({"image", "exists", *settings.image}).exit_code != 0)
    podman.require({"pull", *settings.image});

  // Init comes first, so that the container is removed however we end.
  control::SandboxSpec spec = request.sandbox_spec();
  spec.command =
      podman.command({"start", "--attach", "--interactive", "--sig-proxy", "--detach-keys=", name});
  spec.clean_up = podman.command({"rm", "--force", "--time=0", name});
  spec.environment = environment_without_keys(settings, request.spec.secrets);
  Launch launch{.sandbox = std::make_unique<SandboxHandle>(request.reactor, control::Isolation::none)};
  launch.sandbox->prepare(std::move(spec));
  create(podman, request, name,
         settings.network == NetworkMode::proxy ? std::optional(launch.attach_proxy()) : std::nullopt);

  // This makes the container's namespaces, and stops short of its command.
  if (const Output made = podman.attempt({"init", name}); made.exit_code != 0) {
    const bool missing = made.text.find("not found") != std::string::npos;
    if (!missing && made.text.find("permission denied") == std::string::npos)
      throw failure("podman init failed: {}", trim(made.text)).with_remedy("see `pvisor doctor`");
    launch.failure = {failure("{}", trim(made.text)),
                      missing ? exit_code::not_found : exit_code::cannot_execute};
    return launch;
  }
  const auto process = static_cast<pid_t>(
      parse_number(podman.require({"inspect", "--format={{.State.Pid}}", name})).value_or(0));
  if (!request.clients.authority.empty()) add_to_container_bundle(process, request.clients.authority);
  if (settings.network != NetworkMode::proxy && (settings.publish_all || !settings.publish.empty()))
    launch.sandbox->init().send(control::SandboxKind::join_container, std::to_string(process));
  if (settings.network == NetworkMode::automatic) {
    launch.attach_tun(
        SandboxHandle(request.reactor, control::Isolation::none).make_tun({process, settings.mtu}));
    launch.interception.driver = record::Driver::netns;
  }
  return launch;
}

}  // namespace pvisor::launcher
