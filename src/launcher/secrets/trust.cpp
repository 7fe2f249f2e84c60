#include "pvisor/launcher/secrets/trust.hpp"

#include <set>

#include "pvisor/base/error.hpp"
#include "pvisor/launcher/host/host_network.hpp"
#include "pvisor/os/places.hpp"
#include "pvisor/os/process.hpp"
#include "pvisor/url/url.hpp"

namespace pvisor::launcher {
namespace {

constexpr std::size_t largest_bundle = std::size_t{16} << 20;
constexpr std::array system_bundles{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                                    "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"};

std::optional<Path> system_bundle() {
  for (const char* bundle : system_bundles) {
    std::error_code missing;
    if (Path real = std::filesystem::canonical(bundle, missing); !missing) return real;
  }
  return std::nullopt;
}

/// Parsing one takes OpenSSL about half a millisecond, and most come in several files.
std::string without_repeats(std::string_view pem) {
  constexpr std::string_view last_words = "CERTIFICATE-----";
  std::set<std::string_view> seen;
  std::string text;
  for (std::size_t at = 0; (at = pem.find("-----BEGIN ", at)) != std::string_view::npos;) {
    const std::size_t end = std::min(pem.find('\n', pem.find("-----END ", at)), pem.size());
    const std::string_view block = trim(pem.substr(at, end - at));
    // A file may hold a key too.
    if (block.ends_with(last_words) && seen.insert(block).second) text.append(block) += '\n';
    at = end;
  }
  return text;
}

/// Empty if it is not set.
std::string_view value_in(const Strings& environment, std::string_view name) {
  const auto found = std::ranges::find(environment, name, variable_name);
  return found == environment.end() ? "" : variable_value(*found);
}

/// git asks a helper once a host has answered 401. The empty one first sets the user's own aside.
void add_git_helpers(const std::vector<control::Secret>& secrets, const Strings& own, Strings& variables) {
  const std::uint64_t callers = parse_number(value_in(own, "GIT_CONFIG_COUNT")).value_or(0);
  std::uint64_t count = callers;
  std::set<std::string> hosts;
  for (const control::Secret& secret : secrets) {
    for (const policy::Rule& host : secret.hosts) {
      if (!secret.in_header || !hosts.insert(host.target()).second) continue;
      for (const std::string& helper :
           {std::string(), fmt::format("!f() {{ echo username=x-access-token; echo password={}; }}; f",
                                       secret.placeholder)}) {
        set_variable(variables, fmt::format("GIT_CONFIG_KEY_{}", count),
                     fmt::format("credential.https://{}.helper", host.target()));
        set_variable(variables, fmt::format("GIT_CONFIG_VALUE_{}", count++), helper);
      }
    }
  }
  if (count == callers) return;
  set_variable(variables, "GIT_CONFIG_COUNT", std::to_string(count));
  // The caller's own must come along, also where the rest of the environment doesn't.
  for (const std::string& entry : own) {
    const std::string_view name = variable_name(entry);
    const bool is_numbered = name.starts_with("GIT_CONFIG_KEY_") || name.starts_with("GIT_CONFIG_VALUE_");
    if (is_numbered && parse_number(name.substr(name.rfind('_') + 1)).value_or(callers) < callers)
      variables.push_back(entry);
  }
}

}  // namespace

std::string read_authorities() {
  PathSet files;
  const std::string folders = places::variable("SSL_CERT_DIR").value_or("");
  for (const std::string_view folder : split(folders, ":")) {
    std::error_code missing;
    for (const auto& entry : std::filesystem::directory_iterator(folder, missing)) {
      if (entry.path().extension() == ".0") files.insert(entry.path());
    }
  }
  for (const char* name : trust_variables) {
    if (const auto file = places::variable(name)) files.insert(*file);
  }
  const auto chosen = places::variable("SSL_CERT_FILE");
  std::string pem = chosen ? at_place("SSL_CERT_FILE", [&] { return read_file(*chosen); })
                           : read_file_if_any(system_bundle().value_or(""));
  for (const Path& file : files) pem += '\n' + read_small_file(file, largest_bundle);
  return without_repeats(pem);
}

ClientSetup set_up_clients(const Path& folder, const control::Trust& trust, const std::string& authorities,
                           const std::vector<control::Secret>& secrets, const Strings& given) {
  ClientSetup setup{folder, trust.certificate};
  std::filesystem::create_directory(folder);
  const Strings own = with_variables(places::environment(), given);
  PathSet given_files;
  for (const char* name : trust_variables) given_files.emplace(value_in(given, name));
  std::string bundle = trust.certificate + authorities;
  for (const Path& file : given_files) bundle += without_repeats(read_small_file(file, largest_bundle));
  write_file(folder / "authority.pem", trust.certificate, 0644);
  write_file(folder / "bundle.pem", bundle, 0644);
  write_file(folder / "java.jks", base64_decode(trust.java_store).value_or(""), 0644);
  for (const char* name : trust_variables)
    set_variable(setup.variables, name, (folder / "bundle.pem").native());
  // Node adds these to its own, and parses them all at each start.
  const std::string for_node = read_small_file(value_in(own, "NODE_EXTRA_CA_CERTS"), largest_bundle);
  write_file(folder / "node.pem", without_repeats(trust.certificate + for_node), 0644);
  set_variable(setup.variables, "NODE_EXTRA_CA_CERTS", (folder / "node.pem").native());
  const std::string_view java = value_in(own, "JAVA_TOOL_OPTIONS");
  set_variable(setup.variables, "JAVA_TOOL_OPTIONS",
               fmt::format("{}{}\"-Djavax.net.ssl.trustStore={}\"", java, java.empty() ? "" : " ",
                           (folder / "java.jks").native()));
  if (const auto system = system_bundle())
    setup.system_files[*system] = without_repeats(bundle + read_file_if_any(*system));
  for (const control::Secret& secret : secrets) {
    if (!secret.name.empty()) set_variable(setup.variables, secret.name, secret.placeholder);
  }
  add_git_helpers(secrets, own, setup.variables);
  return setup;
}

void add_to_container_bundle(pid_t container, const std::string& authority) {
  const Path root = fmt::format("/proc/{}/root/", container);
  ensure(!std::filesystem::equivalent(root, "/"), "the container has no root of its own");
  const Fd start = locate(root, 0);
  for (const char* bundle : system_bundles) {
    // Only the container's own layer is thrown away; a file on another mount is the user's.
    const Fd found = locate(bundle, RESOLVE_IN_ROOT | RESOLVE_NO_XDEV, start.get());
    if (!found || !std::filesystem::is_regular_file(path_of(found))) continue;
    if (const Fd file(open(path_of(found).c_str(), O_WRONLY | O_APPEND | O_CLOEXEC)); file)
      write_all(file.get(), "\n" + authority);
  }
}

}  // namespace pvisor::launcher
