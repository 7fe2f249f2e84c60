#pragma once

#include "pvisor/launcher/held/changes.hpp"

/// Letting held changes through. No journal is kept: each step is one rename, unlink or mkdir, and the files
/// show which have been made. An apply that was cut short is finished by running it again.
namespace pvisor::launcher::held {

enum class Standing : std::uint8_t { ready, applied, changed_outside, was_hidden };
constexpr auto names_of(Standing /*tag*/) {
  return spellings("ready", "applied", "changed-outside", "was-hidden");
}

/// One for each of `chosen`.
std::vector<Standing> examine(const Changes& changes, const std::vector<const Change*>& chosen);
/// Why a change can't simply be applied, or nothing.
std::string_view explain(Standing standing);

/// Whatever their standing. It follows no link, and drops set-id bits. Throws at the first that fails.
void apply(const Changes& changes, const std::vector<const Change*>& chosen,
           const std::vector<Standing>& standings);

}  // namespace pvisor::launcher::held
