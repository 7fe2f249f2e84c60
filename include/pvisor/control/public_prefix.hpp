#pragma once

#include "pvisor/base/text.hpp"

namespace pvisor::control {

/// The start of a token that says only who issued it, if it has one.
inline std::string_view public_prefix(std::string_view token) {
  // Each before those that it begins with.
  static constexpr auto public_prefixes =
      spellings("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "npm_", "pypi-", "hf_",
                "AIza", "sk-ant-api03-", "sk-ant-oat01-", "sk-ant-", "sk-proj-", "sk-svcacct-", "sk-or-v1-",
                "sk-", "sk_live_", "sk_test_", "xoxb-", "xoxp-", "xai-", "gsk_");
  for (const std::string_view prefix : public_prefixes) {
    if (token.starts_with(prefix) && token.size() >= prefix.size() + 8) return prefix;
  }
  return {};
}

}  // namespace pvisor::control
