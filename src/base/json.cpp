#include "pvisor/base/json.hpp"

namespace pvisor {

Json parse_own_json(std::string_view text) {
  Json whole = Json::parse(text);
  for (std::vector<const Json*> unseen{&whole}; !unseen.empty();) {
    const Json& value = *unseen.back();
    unseen.pop_back();
    if (value.is_number_float()) fail("it has a number that is not whole");
    if (!value.is_structured()) continue;
    for (const Json& member : value) unseen.push_back(&member);
  }
  return whole;
}

}  // namespace pvisor
