#pragma once

#include "pvisor/base/text.hpp"
#include "pvisor/os/console.hpp"
#include "pvisor/record/event.hpp"

namespace pvisor::launcher {

using Table = std::vector<Strings>;
/// In columns, with every cell made safe for a terminal.
std::string render(const Table& table);

enum class Colour { red = 31, green = 32, yellow = 33 };
/// In colour if `stream` is a terminal and NO_COLOR is not set.
std::string paint(std::string_view text, Colour colour, int stream = 1);

/// In local time: "2026-03-01 14:02:59".
std::string format_time(std::int64_t unix_ms);
std::string format_command(const Strings& command);
/// A line for a person.
std::string format_event(const record::Event& event);

}  // namespace pvisor::launcher
