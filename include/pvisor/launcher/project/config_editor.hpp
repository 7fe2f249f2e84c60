#pragma once

#include "pvisor/base/text.hpp"
#include "pvisor/os/files.hpp"

/// Changes a config file as a person would, leaving its comments and its layout alone.
namespace pvisor::launcher {

/// Each item is a whole line, and goes at the start of the list, which is made if it is missing.
std::string with_list_items(const Path& file, std::string text, std::string_view table, std::string_view key,
                            const Strings& items);
/// All at once, and only if `text` is a sound config.
void rewrite_config(const Path& file, const std::string& text);

}  // namespace pvisor::launcher
