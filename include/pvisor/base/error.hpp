#pragma once

#include <cerrno>
#include <cstdint>
#include <stdexcept>
#include <string>

#include <fmt/format.h>

namespace pvisor {

/// What went wrong, for code that must act on it. No code reads an error's text.
enum class ErrorCode : std::uint8_t {
  invalid,        ///< A setting, a file or a message.
  system,         ///< A system call failed.
  no_namespaces,  ///< They can't be made, or have no capabilities.
  no_tun,         ///< There is no usable tun device.
  no_seccomp,     ///< The filter, its supervisor or Landlock is unavailable.
  no_overlay,     ///< These files can't be overlaid.
  file_view,      ///< A sandbox can be made here, but not with these files. No weaker one may take its place.
};

/// Set-up went wrong. Trouble from a guest or a peer is never an exception; it is a value, and it ends one
/// flow. `what` is one line for the user: the cause and, where there is one, the remedy.
class Error : public std::runtime_error {
 public:
  explicit Error(std::string cause, std::string remedy = {}, ErrorCode code = ErrorCode::invalid)
      : runtime_error(remedy.empty() ? cause : cause + "; " + remedy),
        cause_(std::move(cause)),
        remedy_(std::move(remedy)),
        code_(code) {}

  const std::string& cause() const { return cause_; }
  const std::string& remedy() const { return remedy_; }
  ErrorCode code() const { return code_; }

  template <typename... Args>
  Error with_remedy(fmt::format_string<Args...> format, Args&&... args) const {
    return Error(cause_, fmt::format(format, std::forward<Args>(args)...), code_);
  }
  Error with_code(ErrorCode code) const { return Error(cause_, remedy_, code); }

 private:
  std::string cause_;
  std::string remedy_;
  ErrorCode code_;
};

/// As in `throw failure("{} is missing", name).with_remedy("install it")`.
template <typename... Args>
Error failure(fmt::format_string<Args...> cause, Args&&... args) {
  return Error(fmt::format(cause, std::forward<Args>(args)...));
}

/// For an error that has no remedy to offer.
template <typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> cause, Args&&... args) {
  throw failure(cause, std::forward<Args>(args)...);
}

std::string error_text(int error_number);

/// Passes on the result of a system call, or throws "cannot <action>: <errno>".
template <typename Result, typename... Args>
Result check(Result result, fmt::format_string<Args...> action, Args&&... args) {
  if (result >= 0) return result;
  const int error = errno;
  throw failure("cannot {}: {}", fmt::format(action, std::forward<Args>(args)...), error_text(error))
      .with_code(ErrorCode::system);
}

/// Runs `work`, and puts "<place>: " before the cause of any Error from it.
template <typename Work>
auto at_place(std::string_view place, Work&& work) {
  try {
    return work();
  } catch (const Error& error) {
    throw Error(fmt::format("{}: {}", place, error.cause()), error.remedy(), error.code());
  }
}

/// Runs `work`, and gives this code to any failure of it that has no more exact one.
template <typename Work>
auto failing_as(ErrorCode code, Work&& work) {
  try {
    return work();
  } catch (const Error& error) {
    throw error.code() > ErrorCode::system ? error : error.with_code(code);
  } catch (const std::runtime_error& error) {
    throw Error(error.what(), {}, code);
  }
}

/// Aborts on a bug of our own. Guest input must never be able to reach a failing one.
void ensure(bool holds, const char* what);

}  // namespace pvisor
