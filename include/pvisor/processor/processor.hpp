#pragma once

// All that depends on the kind of processor. Each of these files defines the same names.
#ifdef __x86_64__
#include "pvisor/processor/x86_64.hpp"
#elif defined(__aarch64__)
#include "pvisor/processor/arm64.hpp"
#else
#error "pvisor runs on x86-64 and arm64"
#endif
