#include "pvisor/launcher/monitor/asker_names.hpp"

namespace pvisor::launcher {

bool AskerNames::find(Source source, Done done) {
  if (is_closed_ || source == 0) {
    answer({{source, std::move(done)}});
    return false;
  }
  const bool is_first = asked_.empty();
  (is_first ? asked_ : not_yet_asked_).emplace_back(source, std::move(done));
  return is_first;
}

bool AskerNames::add(const control::AskerReport& report) {
  if (names_.size() > 16384) names_.clear();
  for (const auto& [name, sources] : report) {
    for (const Source source : sources) names_[source] = name.substr(0, 300);
  }
  answer(std::exchange(asked_, std::exchange(not_yet_asked_, {})));
  return !asked_.empty();
}

void AskerNames::close() {
  is_closed_ = true;
  while (add({})) continue;
}

void AskerNames::answer(const Waiting& waiting) const {
  for (const auto& [source, done] : waiting) {
    const auto known = names_.find(source);
    done(known != names_.end() ? known->second : "");
  }
}

}  // namespace pvisor::launcher
