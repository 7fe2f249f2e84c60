#pragma once

#include <map>
#include <optional>

#include "pvisor/base/clock.hpp"
#include "pvisor/base/limits.hpp"
#include "pvisor/control/model_route.hpp"
#include "pvisor/control/resolver_settings.hpp"
#include "pvisor/control/secret.hpp"
#include "pvisor/os/files.hpp"
#include "pvisor/policy/rule.hpp"
#include "pvisor/record/files.hpp"

namespace pvisor::launcher {

enum class ExecutorKind : std::uint8_t { host, vm, container };
constexpr auto names_of(ExecutorKind /*tag*/) { return spellings("host", "vm", "container"); }

enum class Strictness : std::uint8_t { enforce, observe };
constexpr auto names_of(Strictness /*tag*/) { return spellings("enforce", "observe"); }

enum class NetworkMode : std::uint8_t { automatic, off, proxy };
constexpr auto names_of(NetworkMode /*tag*/) { return spellings("auto", "off", "proxy"); }

enum class GatewayMode : std::uint8_t { off, capture };
constexpr auto names_of(GatewayMode /*tag*/) { return spellings("off", "capture"); }

struct Publication {
  std::uint16_t host_port = 0;
  std::uint16_t port = 0;
  bool is_optional =
      false;  ///< A preset's, which is taken only once the workload listens, and if it is free.
};

/// A secret as the user defined it. Its value comes from one of the three sources.
struct SecretSetting {
  control::Secret secret;  ///< Without its value or its placeholder. Its name is the workload's variable.
  std::string from_variable;
  std::optional<Path> from_file;
  Strings from_command;
  std::optional<Duration> refresh;
  std::string origin;
};

/// A path or a glob.
struct NamedPath {
  Path path;
  bool must_exist = false;  ///< As a flag's must. A config file serves many machines.
};

/// All that the user asked for, from the config file and then the flags. Paths are absolute.
struct Settings {
  Strings command;
  std::optional<std::string> name;
  ExecutorKind executor = ExecutorKind::host;
  std::optional<Strictness> strictness;
  bool quiet = false;
  bool fail_on_deny = false;
  std::optional<Duration> timeout;
  bool clear_env = false;
  Strings pass_env;
  Strings variables;  ///< NAME=value, to set.
  std::vector<int> passed_descriptors;
  std::optional<Path> report;
  std::optional<record::FileMode> file_mode;
  std::vector<NamedPath> protect;
  std::vector<NamedPath> hide;
  std::vector<NamedPath> reveal;
  std::vector<Path> writable;

  NetworkMode network = NetworkMode::automatic;
  std::optional<policy::Mode> mode;
  policy::Layer rules;
  Strings presets;
  Limits limits;
  control::DnsAnswers answers = control::DnsAnswers::synthetic;
  std::uint16_t mtu = guest_network::largest_mtu;
  std::vector<Path> allow_unix;
  std::vector<Publication> publish;
  bool publish_all = false;
  bool ask = false;
  Duration ask_timeout = std::chrono::seconds(60);
  std::optional<Path> pcap;

  std::optional<Path> rootfs;
  std::optional<std::string> image;
  std::optional<Path> kernel;
  std::optional<std::uint64_t> memory_mib;
  std::optional<std::uint64_t> cpus;
  bool as_root = false;

  std::vector<SecretSetting> secrets;

  std::optional<GatewayMode> gateway;  ///< Without one, routes are served and nothing else is recorded.
  control::CaptureLevel capture_level = control::CaptureLevel::dialogue;
  std::vector<control::ModelRoute> routes;

  std::vector<Path> config_files;
  /// By key, what was given that a later run should have too. For `policy suggest`.
  std::map<std::string, Strings> lasting;
};

/// Throws unless the settings make sense together for `pvisor run`.
void check_for_run(const Settings& settings);
/// Likewise for `pvisor attach`, which starts no workload.
void check_for_attach(const Settings& settings);

}  // namespace pvisor::launcher
