#pragma once

#include "pvisor/base/error.hpp"
#include "pvisor/launcher/config/options.hpp"

/// The parsers of single values. Each throws an Error that shows what it takes.
namespace pvisor::launcher {

template <Named Enum>
Enum parse_choice(std::string_view text, std::size_t count = names_of(Enum{}).size()) {
  const auto value = from_name<Enum>(lowercase(trim(text)));
  if (value && static_cast<std::size_t>(*value) < count) return *value;
  const auto names = names_of(Enum{});
  fail("'{}' is not one of {}", text, join(std::span(names).first(count), ", "));
}

std::uint64_t parse_count(std::string_view text, std::uint64_t least, std::uint64_t most);
/// "512M", "2G", "2GiB". A bare number is MiB.
std::uint64_t parse_mebibytes(std::string_view text);
Path parse_path(const Given& given);
std::string parse_variable_name(std::string_view text);

/// HOST[:PORT], as the allow rule that comes with a secret.
policy::Rule parse_secret_host(std::string_view text, const std::string& origin);
/// A flag for a name that is defined already adds its hosts.
void add_secret_setting(Settings& settings, SecretSetting setting);

}  // namespace pvisor::launcher
