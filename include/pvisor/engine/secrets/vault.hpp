#pragma once

#include <unordered_set>

#include "pvisor/control/secret.hpp"
#include "pvisor/engine/secrets/scrubber.hpp"

namespace pvisor::engine {

/// A run's secrets: where each may go, and the filters that put it there and keep it out of replies.
class Vault {
 public:
  struct Objection {
    Reason reason;
    std::string advice;
  };

  explicit Vault(std::vector<control::Secret> secrets);

  /// Replies go on being scrubbed of the last few values.
  void set_value(std::size_t index, std::string value);
  std::shared_ptr<const Replacements> replacements() const { return replacements_; }
  bool has_secret_for(const policy::Destination& destination) const;

  /// To a placeholder where it doesn't belong, or a credential that isn't ours.
  std::optional<Objection> examine(const policy::Request& request, const HttpHead& head) const;
  /// For a request that has passed `examine` and the policy, on its way to a server that will be verified.
  void add_filters(const policy::Request& request, FilterChain& filters);

 private:
  class Swapper;

  void renew_replacements();
  std::optional<Objection> find_misplaced(const control::Secret& secret, const policy::Request& request,
                                          const HttpHead& head) const;
  std::optional<std::string> find_foreign(const std::vector<const control::Secret*>& ours,
                                          const policy::Request& request, const HttpHead& head) const;
  std::vector<const control::Secret*> secrets_for(const policy::Destination& destination) const;

  std::vector<control::Secret> secrets_;
  std::vector<std::pair<std::size_t, std::string>> earlier_values_;
  std::shared_ptr<Replacements> replacements_ = std::make_shared<Replacements>();
  std::unordered_set<std::size_t> cookies_;  // Hashes of those that the hosts have set during the run.
};

}  // namespace pvisor::engine
