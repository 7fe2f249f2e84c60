#include "pvisor/url_path/query.hpp"

#include "pvisor/base/text.hpp"
#include "pvisor/url_path/path.hpp"

namespace pvisor {

std::vector<QueryParameter> parameters_of(std::string_view target) {
  std::vector<QueryParameter> parameters;
  const std::size_t mark = target.find('?');
  for (const std::string_view pair :
       split(mark == std::string_view::npos ? "" : target.substr(mark + 1), "&;")) {
    const std::size_t equals = std::min(pair.find('='), pair.size());
    parameters.push_back(
        {pair, percent_decode(pair.substr(0, equals)), pair.substr(std::min(equals + 1, pair.size()))});
  }
  return parameters;
}

}  // namespace pvisor
