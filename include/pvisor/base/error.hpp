#pragma once

#include <cerrno>
#include <stdexcept>
#include <string>
#include <string_view>

#include <fmt/core.h>

namespace pvisor {

/// Set-up went wrong. The text is one line for the user: the cause and, where there is one, the fix.
/// Trouble from a guest or a peer is never an exception; it is a value, and it ends one flow.
class Error : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

template <typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

std::string error_text(int error_number);

/// Passes on the result of a system call, or throws "cannot <action>: <errno>".
template <typename Result, typename... Args>
Result check(Result result, fmt::format_string<Args...> action, Args&&... args) {
  if (result >= 0) return result;
  const int error = errno;
  fail("cannot {}: {}", fmt::format(action, std::forward<Args>(args)...), error_text(error));
}

/// Runs `work`, and puts "<place>: " before the text of any Error from it.
template <typename Work>
auto at_place(std::string_view place, Work&& work) {
  try {
    return work();
  } catch (const Error& error) {
    fail("{}: {}", place, error.what());
  }
}

/// Prints "pvisor: <message>" on standard error, with control characters made visible.
void tell_user(std::string_view message);

/// Aborts on a bug of our own. Guest input must never be able to reach a failing one.
void ensure(bool holds, const char* what);

}  // namespace pvisor
