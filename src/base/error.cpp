#include "pvisor/base/error.hpp"

#include <cstdio>
#include <cstdlib>
#include <system_error>

namespace pvisor {

std::string error_text(int error_number) { return std::generic_category().message(error_number); }

void ensure(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "pvisor: internal error: %s\n", what);
  std::abort();
}

}  // namespace pvisor
