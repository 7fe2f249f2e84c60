#include "pvisor/launcher/config/settings.hpp"

#include "pvisor/base/error.hpp"

namespace pvisor::launcher {
namespace {

/// A setting that would have no effect is an error, so that nobody relies on it.
void refuse(bool given, std::string_view what, std::string_view why) {
  if (given) fail("{} {}", what, why);
}

void refuse_machine_settings(const Settings& settings, std::string_view why) {
  refuse(settings.rootfs.has_value(), "--rootfs", why);
  refuse(settings.memory_mib.has_value(), "--memory", why);
  refuse(settings.cpus.has_value(), "--cpu", why);
}

bool is_for_a_provider(const SecretSetting& setting) {
  return std::ranges::any_of(setting.secret.hosts, [](const policy::Rule& rule) {
    return rule.host.kind == policy::Pattern::Kind::suffix || control::provider_at(rule.host.name);
  });
}

}  // namespace

void check_for_run(const Settings& settings) {
  const ExecutorKind executor = settings.executor;
  if (settings.command.empty() && !settings.image) {
    throw failure("there is no command to run")
        .with_remedy("write `pvisor run [flags] -- CMD`, or set `command` under [run]");
  }
  if (executor == ExecutorKind::host)
    refuse_machine_settings(settings, "is for a VM or a container; add --vm or --executor container");
  refuse(settings.kernel && executor != ExecutorKind::vm, "--kernel", "is for a VM; add --vm");
  refuse(settings.image && executor != ExecutorKind::container, "--image",
         "is for a container; add --executor container");
  if (executor == ExecutorKind::container && settings.image.has_value() == settings.rootfs.has_value()) {
    fail("a container needs one of --image REF and --rootfs DIR");
  }
  refuse(!settings.passed_descriptors.empty() && executor != ExecutorKind::host, "--pass-fd",
         "works only for a run on the host; leave it out");
  refuse(settings.as_root && executor != ExecutorKind::vm, "--as-root", "is for a VM; add --vm");
  refuse(executor == ExecutorKind::container && !settings.allow_unix.empty(), "--allow-unix",
         "works only on the host and in a VM; leave it out");
  refuse(executor == ExecutorKind::vm && std::ranges::any_of(settings.allow_unix, &Path::is_relative),
         "--allow-unix", "takes only a path in a VM, and no abstract name");
  if (settings.network == NetworkMode::proxy) {
    refuse(executor == ExecutorKind::vm, "--overlaynet proxy",
           "cannot serve a VM; leave it out, and the policy is enforced");
    refuse(settings.strictness == Strictness::enforce, "--strict",
           "cannot hold with --overlaynet proxy, which a workload can ignore; leave out one of them");
  }
  refuse(settings.gateway == GatewayMode::capture && settings.routes.empty() &&
             std::ranges::none_of(settings.secrets, is_for_a_provider),
         "--gateway capture",
         "has nothing to capture; add a route to the config, or the provider's key as --secret NAME@HOST");
  if (settings.network == NetworkMode::off) {
    refuse(settings.ask, "--ask", "has nothing to ask with --overlaynet off; leave out one of them");
    refuse(settings.pcap.has_value(), "--pcap",
           "has nothing to capture with --overlaynet off; leave out one of them");
  }
}

void check_for_attach(const Settings& settings) {
  constexpr std::string_view why = "is for `pvisor run`, and `attach` starts no workload; leave it out";
  refuse_machine_settings(settings, why);
  refuse(settings.as_root, "as_root", why);
  refuse(settings.kernel || settings.image, "a kernel or an image", why);
  refuse(settings.network != NetworkMode::automatic, "a mode other than auto", why);
  refuse(!settings.protect.empty() || !settings.hide.empty() || !settings.writable.empty() ||
             !settings.reveal.empty() || settings.file_mode,
         "protecting or hiding a file", why);
  refuse(!settings.allow_unix.empty(), "allow_unix", why);
  refuse(!settings.publish.empty() || settings.publish_all, "publish", why);
  refuse(settings.clear_env, "clear_env", why);
  refuse(!settings.variables.empty() || !settings.passed_descriptors.empty(), "env or pass_fd", why);
  refuse(settings.gateway != GatewayMode::off && !settings.routes.empty(), "the gateway", why);
}

}  // namespace pvisor::launcher
