#pragma once

#include <string>
#include <vector>

#include "pvisor/base/text.hpp"

namespace pvisor::control {

enum class Provider : std::uint8_t { openai, anthropic, gemini };
constexpr auto names_of(Provider /*tag*/) { return spellings("openai", "anthropic", "gemini"); }

/// Whose own host this is, if anyone's.
inline std::optional<Provider> provider_at(std::string_view host) {
  if (host == "api.openai.com" || host == "chatgpt.com") return Provider::openai;
  if (host == "api.anthropic.com") return Provider::anthropic;
  return host == "generativelanguage.googleapis.com" ? std::optional(Provider::gemini) : std::nullopt;
}

/// How much of a model call is kept.
enum class CaptureLevel : std::uint8_t { summary, dialogue, full };
constexpr auto names_of(CaptureLevel /*tag*/) { return spellings("summary", "dialogue", "full"); }

/// Where the gateway sends the calls for some models.
struct ModelRoute {
  std::string models = "*";  ///< Exact, prefix*, *suffix or *.
  Provider provider = Provider::openai;
  std::string upstream;
  std::string api_key_env;
  bool allow_private_ips = false;
  std::string origin;
  std::string api_key;  ///< Filled in for the engine only.

  bool matches(std::string_view model) const {
    if (models.ends_with('*'))
      return model.starts_with(std::string_view(models).substr(0, models.size() - 1));
    return models.starts_with('*') ? model.ends_with(std::string_view(models).substr(1)) : model == models;
  }
};

}  // namespace pvisor::control
