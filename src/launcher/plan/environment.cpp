#include "pvisor/launcher/plan/environment.hpp"

#include <fmt/format.h>

#include "pvisor/launcher/host/host_network.hpp"
#include "pvisor/os/places.hpp"
#include "pvisor/os/process.hpp"

namespace pvisor::launcher {
namespace {

using control::Provider;

bool is_passed_on(const Settings& settings, const VariableChanges& changes, std::string_view name) {
  if (contains(changes.passed, name)) return true;
  if (contains(changes.withheld, name)) return false;
  if (is_proxy_variable(name) || settings.executor == ExecutorKind::container) return false;
  return !settings.clear_env || contains(trust_variables, name) || name == "SSL_CERT_DIR" ||
         contains(spellings("PATH", "HOME", "USER", "LOGNAME", "SHELL", "TERM", "LANG", "TZ"), name);
}

/// A key may have been copied into other variables. One too short to be a secret would match by chance.
void withhold_key(Strings& environment, const control::ModelRoute& route) {
  std::erase_if(environment, [&, key = key_for(route)](const std::string& entry) {
    return variable_name(entry) == route.api_key_env ||
           (key.size() >= 8 && entry.find(key) != std::string::npos);
  });
}

/// As in a URL with a password. One too short to be a secret would match by chance.
void replace_secrets(std::string& entry, const std::vector<control::Secret>& secrets) {
  for (const control::Secret& secret : secrets) {
    for (std::size_t at = entry.find('=');
         secret.value.size() >= 8 && (at = entry.find(secret.value, at)) != std::string::npos;
         at += secret.value.size())
      entry.replace(at, secret.value.size(), secret.placeholder);
  }
}

void point_at_proxy(Strings& environment, const std::string& url) {
  for (const char* name : {"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"}) {
    set_variable(environment, name, url);
    set_variable(environment, lowercase(name), url);
  }
  // So that a test suite still reaches the servers that it starts.
  for (const char* name : {"NO_PROXY", "no_proxy"})
    set_variable(environment, name, "localhost,127.0.0.1,::1");
  // These beat the tools' own configuration files, which may name another proxy.
  for (const char* name :
       {"npm_config_proxy", "npm_config_https_proxy", "YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"})
    set_variable(environment, name, url);
  set_variable(environment, "NODE_USE_ENV_PROXY", "1");
}

void point_at_gateway(Strings& environment, const control::ModelRoute& route, const std::string& gateway,
                      const std::string& placeholder) {
  const auto set = [&](std::initializer_list<const char*> names, const std::string& value) {
    for (const char* name : names) set_variable(environment, name, value);
  };
  // The SDKs would prefer these to the placeholder.
  const std::string_view rival = route.provider == Provider::anthropic
                                     ? "ANTHROPIC_AUTH_TOKEN"
                                     : (route.provider == Provider::gemini ? "GOOGLE_API_KEY" : "");
  std::erase_if(environment, [&](const std::string& entry) { return variable_name(entry) == rival; });
  if (route.provider == Provider::openai) {
    set({"OPENAI_BASE_URL", "OPENAI_API_BASE"}, gateway + "/openai/v1");
    set({"OPENAI_API_KEY", "CODEX_API_KEY"}, placeholder);
  } else if (route.provider == Provider::anthropic) {
    set({"ANTHROPIC_BASE_URL"}, gateway + "/anthropic");
    set({"ANTHROPIC_API_KEY"}, placeholder);
  } else {
    set({"GOOGLE_GEMINI_BASE_URL"}, gateway + "/gemini");
    set({"GEMINI_API_KEY"}, placeholder);
  }
}

/// Some agents need more than the variables. A script of the same name gives them that, and then starts them.
void wrap_agents(Strings& environment, Provider provider) {
  const Path folder = places::installed("share/pvisor/agents") / name_of(provider);
  const auto path = std::ranges::find(environment, "PATH", variable_name);
  if (path == environment.end() || path->find(folder.native() + ':') != std::string::npos) return;
  std::error_code none;
  for (const auto& script : std::filesystem::directory_iterator(folder, none)) {
    if (!places::program(script.path().filename())) continue;
    path->insert(path->find('=') + 1, folder.native() + ':');
    return;
  }
}

}  // namespace

std::string key_for(const control::ModelRoute& route) {
  return std::string(trim(places::variable(route.api_key_env.c_str()).value_or("")));
}

Strings environment_without_keys(const Settings& settings, const std::vector<control::Secret>& secrets) {
  Strings environment = places::environment();
  for (const SecretSetting& setting : settings.secrets) {
    std::erase_if(environment, [&](const std::string& entry) {
      return variable_name(entry) == setting.from_variable || variable_name(entry) == setting.secret.name;
    });
  }
  for (std::string& entry : environment) replace_secrets(entry, secrets);
  if (settings.gateway == GatewayMode::off) return environment;
  for (const control::ModelRoute& route : settings.routes) withhold_key(environment, route);
  return environment;
}

Strings workload_environment(const Settings& settings, const control::RunSpec& spec,
                             const VariableChanges& changes, std::optional<std::uint16_t> proxy_port) {
  Strings environment = environment_without_keys(settings, spec.secrets);
  std::erase_if(environment, [&](const std::string& entry) {
    return !is_passed_on(settings, changes, variable_name(entry));
  });
  for (const std::string& entry : changes.set) {
    // npm reads its variables in either case.
    std::erase_if(environment, [&](const std::string& other) {
      return lowercase(variable_name(other)) == lowercase(variable_name(entry));
    });
    environment.push_back(entry);
    replace_secrets(environment.back(), spec.secrets);
  }
  if (proxy_port)
    point_at_proxy(environment, fmt::format("http://pvisor:{}@127.0.0.1:{}", spec.token, *proxy_port));
  const Endpoint gateway = proxy_port ? Endpoint{loopback_v4, *proxy_port}
                                      : Endpoint{guest_network::router, control::gateway_port};
  for (const control::ModelRoute& route : spec.routes) {
    point_at_gateway(environment, route, "http://" + gateway.to_string(), spec.token);
    if (!settings.rootfs && !settings.image) wrap_agents(environment, route.provider);
  }
  return environment;
}

}  // namespace pvisor::launcher
