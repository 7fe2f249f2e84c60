#include "pvisor/sandbox/file_calls/owners.hpp"

namespace pvisor::sandbox {
namespace {

/// The caller may be in a user namespace of its own.
bool is_mapped(const SystemCall& call, const char* map, unsigned argument) {
  const auto id = static_cast<std::uint32_t>(call.integer(argument));
  if (id == UINT32_MAX) return true;  // It is left as it is.
  const std::string ranges = read_file_if_any(call.proc(map));
  return std::ranges::any_of(split(ranges, "\n"), [id](std::string_view line) {
    const auto fields = split(line, " ");
    return id - parse_number(fields.at(0)).value_or(0) < parse_number(fields.at(2)).value_or(0);
  });
}

}  // namespace

bool check_owner(const SystemCall& call) {
  const auto* kind = std::ranges::find(owner_calls, call.number(), &OwnerCall::number);
  if (kind == owner_calls.end()) return false;
  const bool is_known =
      is_mapped(call, "uid_map", kind->first) && is_mapped(call, "gid_map", kind->first + 1);
  is_known ? call.leave_to_kernel() : call.finish(-EPERM);
  return true;
}

}  // namespace pvisor::sandbox
