#include "pvisor/os/places.hpp"

#include <pwd.h>
#include <unistd.h>

#include <cstdlib>

#include "pvisor/base/error.hpp"
#include "pvisor/base/text.hpp"

namespace pvisor::places {
namespace {

/// The XDG specification says to ignore a relative path.
std::optional<Path> absolute_variable(const char* name) {
  const auto value = variable(name);
  if (!value || !value->starts_with('/')) return std::nullopt;
  return *value;
}

Path base_directory(const char* name, const char* below_home) {
  const auto chosen = absolute_variable(name);
  return chosen ? *chosen : home() / below_home;
}

}  // namespace

std::optional<std::string> variable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

std::vector<std::string> environment() {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) entries.emplace_back(*entry);
  return entries;
}

std::string hostname() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

Path current() {
  std::error_code error;
  Path folder = std::filesystem::current_path(error);
  if (!error) return folder;
  throw failure("the current directory {}",
                error.value() == ENOENT ? "has been removed" : "cannot be found: " + error.message())
      .with_remedy("change to another");
}

Path home() {
  if (const auto chosen = absolute_variable("HOME")) return *chosen;
  if (const passwd* user = getpwuid(getuid())) return user->pw_dir;
  throw failure("this user has no home directory").with_remedy("set HOME");
}

Path user_config() { return base_directory("XDG_CONFIG_HOME", ".config"); }

Path runs() {
  if (const auto chosen = variable("PVISOR_RUN_HOME")) return std::filesystem::absolute(*chosen);
  return base_directory("XDG_STATE_HOME", ".local/state") / "pvisor/runs";
}

Path cache() { return base_directory("XDG_CACHE_HOME", ".cache") / "pvisor"; }

std::optional<Path> control_socket() {
  const auto folder = absolute_variable("XDG_RUNTIME_DIR");
  if (!folder) return std::nullopt;
  return *folder / "pvisor/control.sock";
}

Path installed(const Path& relative) {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path() / relative;
}

std::string search_path() { return variable("PATH").value_or("/usr/local/bin:/usr/bin:/bin"); }

std::optional<Path> program(const std::string& name, const std::string& search) {
  for (const std::string_view folder : split(search, ":")) {
    // A relative entry would find a file that an earlier workload left in the current directory.
    const Path candidate = Path(folder) / name;
    if (candidate.is_absolute() && access(candidate.c_str(), X_OK) == 0) return candidate;
  }
  return std::nullopt;
}

}  // namespace pvisor::places
