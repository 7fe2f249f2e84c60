#pragma once

namespace pvisor::engine {

/// Gives up, for good, all that the engine has no use for: starting programs, files, and most system calls.
void confine_engine();

}  // namespace pvisor::engine
