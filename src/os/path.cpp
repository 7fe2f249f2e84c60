#include "pvisor/os/path.hpp"

#include <cstring>

namespace pvisor {
namespace {

std::size_t size_of_same_start(std::string_view one, std::string_view other) {
  constexpr std::size_t stride = 16;
  const std::size_t most = std::min(one.size(), other.size());
  std::size_t size = 0;
  while (size + stride <= most && std::memcmp(one.data() + size, other.data() + size, stride) == 0)
    size += stride;
  while (size < most && one[size] == other[size]) ++size;
  return size;
}

/// Takes off what both begin with. A run of slashes counts as one.
void skip_same_start(std::string_view& one, std::string_view& other) {
  while (const std::size_t size = size_of_same_start(one, other)) {
    const bool ends_in_slash = one[size - 1] == '/';
    for (std::string_view* rest : {&one, &other}) {
      rest->remove_prefix(size);
      while (ends_in_slash && rest->starts_with('/')) rest->remove_prefix(1);
    }
  }
}

}  // namespace

bool is_within(PathText path, PathText folder) {
  const bool is_root = folder.find_first_not_of('/') == std::string_view::npos;
  skip_same_start(path, folder);
  return folder.empty() && (is_root || path.empty() || path[0] == '/');
}

bool ByParts::operator()(PathText one, PathText other) const {
  skip_same_start(one, other);
  const auto rank = [](std::string_view rest) {
    return rest.empty() ? -2 : (rest[0] == '/' ? -1 : int{static_cast<unsigned char>(rest[0])});
  };
  return rank(one) < rank(other);
}

}  // namespace pvisor
