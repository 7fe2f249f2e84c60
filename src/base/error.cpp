#include "pvisor/base/error.hpp"

#include <unistd.h>

#include <cstdlib>
#include <system_error>

#include "pvisor/base/text.hpp"
#include "pvisor/os/fd.hpp"

namespace pvisor {

std::string error_text(int error_number) { return std::generic_category().message(error_number); }

void tell_user(std::string_view message) {
  write_all(STDERR_FILENO, fmt::format("pvisor: {}\n", printable(message)));
}

void ensure(bool holds, const char* what) {
  if (holds) return;
  tell_user(fmt::format("internal error: {}", what));
  std::abort();
}

}  // namespace pvisor
