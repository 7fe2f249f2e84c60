#pragma once

#include <string_view>

/// The standard streams of our own programs.
namespace pvisor {

/// Gives each closed standard stream a descriptor that fails as a closed one would. Otherwise the first file
/// that we opened would become that stream.
void occupy_closed_streams();

/// To standard output. Returns 0, or throws.
int print(std::string_view text);

/// To standard error. While nobody reads that, a pending SIGHUP, SIGINT, SIGQUIT or SIGTERM ends the wait.
void print_to_error(std::string_view text);

/// Prints "pvisor: <message>" on standard error, with control characters made visible.
void tell_user(std::string_view message);

}  // namespace pvisor
