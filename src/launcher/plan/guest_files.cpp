#include "pvisor/launcher/plan/guest_files.hpp"

#include <pwd.h>
#include <unistd.h>

#include <fmt/format.h>

#include "pvisor/os/places.hpp"
#include "pvisor/policy/judge.hpp"

namespace pvisor::launcher {
namespace {

/// A name that the run may reach must be asked of the router, which reads the host's file. What is left are
/// the names of the guest's own loopback.
std::string guest_hosts(const policy::Policy& policy, std::string_view hosts_file,
                        std::span<const policy::Host> aliases) {
  const policy::Judge judge(policy);
  const std::string hostname = lowercase(places::hostname());
  const auto is_the_hosts = [&](const std::string& name) {
    const auto host = policy::Host::parse(name);
    if (!host || host->is_localhost() || contains(aliases, *host)) return false;
    const policy::Verdict verdict = judge.admit_lookup(*host);
    return verdict.allowed() &&
           (verdict.by_rule || (policy.run.mode == policy::Mode::public_ && name != hostname));
  };
  std::string text = "127.0.0.1 localhost\n::1 localhost\n";
  if (!is_the_hosts(hostname)) text += fmt::format("127.0.0.1 {}\n", hostname);
  for (const auto& [name, address] : control::parse_hosts_file(hosts_file)) {
    if (address.is_loopback() && name != "localhost" && name != hostname && !is_the_hosts(name))
      text += fmt::format("{} {}\n", address.to_string(), name);
  }
  return text;
}

std::string guest_nsswitch() {
  const std::string original = read_file_if_any("/etc/nsswitch.conf");
  std::string text = "hosts: files dns\n";
  for (const std::string_view line : split(original, "\n")) {
    if (!trim(line).starts_with("hosts")) text.append(line) += '\n';
  }
  return text;
}

}  // namespace

std::string guest_resolv_conf() {
  // With no search line, libc would make one from a dotted hostname.
  return fmt::format("nameserver {}\n{}", guest_network::router.to_string(),
                     contains(places::hostname(), '.') ? "search pvisor.invalid\n" : "");
}

PathMap<std::string> guest_files(const policy::Policy& policy, std::string_view hosts_file,
                                 std::span<const policy::Host> aliases) {
  PathMap<std::string> files{{"/etc/resolv.conf", guest_resolv_conf()},
                             {"/etc/hosts", guest_hosts(policy, hosts_file, aliases)},
                             {"/etc/nsswitch.conf", guest_nsswitch()}};
  if (geteuid() == 0) return files;

  // In a user namespace root's files seem to be nobody's, and ssh refuses to include such a file. A copy is
  // the user's.
  std::error_code none;
  for (const auto& entry : std::filesystem::directory_iterator("/etc/ssh/ssh_config.d", none)) {
    if (entry.is_regular_file(none)) files[entry.path()] = read_file_if_any(entry.path());
  }
  // A user from a directory service is known only through a socket that the workload can't reach.
  const std::string users = read_file_if_any("/etc/passwd");
  if (const passwd* user =
          users.find(fmt::format(":x:{}:", geteuid())) == std::string::npos ? getpwuid(geteuid()) : nullptr) {
    files["/etc/passwd"] = users + fmt::format("\n{}:x:{}:{}::{}:{}\n", user->pw_name, user->pw_uid,
                                               user->pw_gid, user->pw_dir, user->pw_shell);
  }
  return files;
}

}  // namespace pvisor::launcher
