#pragma once

#include <optional>
#include <string>

#include <nlohmann/json.hpp>

#include "pvisor/base/error.hpp"
#include "pvisor/base/text.hpp"

namespace pvisor {

using Json = nlohmann::json;

/// For records and messages. None has a fraction, and turning a large one into an integer is undefined, so
/// that throws too.
Json parse_own_json(std::string_view text);

/// JSON is Unicode, and a command line or a path need not be: broken UTF-8 becomes U+FFFD. The text is pure
/// ASCII, so it is safe on a terminal.
inline std::string to_text(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', true, Json::error_handler_t::replace);
}

}  // namespace pvisor

namespace nlohmann {

template <typename Value>
struct adl_serializer<std::optional<Value>> {
  static void to_json(json& out, const std::optional<Value>& value) { out = value ? json(*value) : json(); }
  static void from_json(const json& in, std::optional<Value>& value) {
    value = in.is_null() ? std::nullopt : std::optional<Value>(in.get<Value>());
  }
};

template <typename Enum>
struct adl_serializer<Enum, std::enable_if_t<pvisor::Named<Enum>>> {
  static void to_json(json& out, Enum value) { out = pvisor::name_of(value); }
  static void from_json(const json& in, Enum& value) {
    const auto known = pvisor::from_name<Enum>(in.get<std::string>());
    if (!known) pvisor::fail("unknown value {}", in.dump());
    value = *known;
  }
};

}  // namespace nlohmann
