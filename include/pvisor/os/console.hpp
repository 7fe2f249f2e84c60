#pragma once

#include <array>
#include <csignal>
#include <string_view>

/// The standard streams of our own programs.
namespace pvisor {

/// Gives each closed standard stream a descriptor that fails as a closed one would. Otherwise the first file
/// that we opened would become that stream.
void occupy_closed_streams();

/// To standard output. Returns 0, or throws.
int print(std::string_view text);

/// The signals that ask a program to end.
inline constexpr std::array ending_signals{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
/// Whether one of them is blocked and pending.
bool is_asked_to_end();

/// To standard error. While nobody reads that, being asked to end stops the wait.
void print_to_error(std::string_view text);

/// Prints "pvisor: <message>" on standard error, with control characters made visible.
void tell_user(std::string_view message);

/// Whether standard error is a terminal that a full-screen program has taken over, where a notice would land
/// in its input.
bool is_terminal_taken();

}  // namespace pvisor
