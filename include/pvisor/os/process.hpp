#pragma once

#include <sys/types.h>

#include <functional>
#include <vector>

#include "pvisor/base/text.hpp"

namespace pvisor {

/// What pvisor itself exits with. Any other code is the workload's.
namespace exit_code {
constexpr int usage = 2;
constexpr int denied = 123;
constexpr int timed_out = 124;
constexpr int pvisor_failed = 125;
constexpr int cannot_execute = 126;
constexpr int not_found = 127;
}  // namespace exit_code

/// Runs `body` in a child process, which exits with its result. An exception is reported and gives 125.
pid_t spawn(const std::function<int()>& body);
/// Ends this process with the result of `body`, likewise, and runs no destructors.
[[noreturn]] void exit_with(const std::function<int()>& body);

/// Replaces this process, searching the PATH of `environment`. Failing that, it explains and returns the
/// exit code that a shell would give.
int execute(const Strings& command, const Strings& environment);

struct Output {
  int exit_code = 0;
  std::string text;  ///< Standard output and error together.
};
/// Runs a command to its end, with no input unless a descriptor is given.
Output output_of(const Strings& command, const Strings& environment, int input = -1);

/// For an environment held as NAME=value.
void set_variable(Strings& environment, std::string_view name, std::string_view value);
Strings with_variables(Strings environment, const Strings& entries);
inline std::string_view variable_name(std::string_view entry) { return entry.substr(0, entry.find('=')); }
inline std::string_view variable_value(std::string_view entry) { return entry.substr(entry.find('=') + 1); }

/// The exit code, or 128 + the signal.
int exit_code_of(int wait_status);
int wait_for_exit(pid_t child);

/// Closes every descriptor from 3 up, except `kept`.
void close_descriptors_except(std::vector<int> kept);
/// Points a descriptor at /dev/null.
void silence(int fd);
void unblock_all_signals();

}  // namespace pvisor
