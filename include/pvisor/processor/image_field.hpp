#pragma once

#include <algorithm>
#include <string_view>

namespace pvisor::processor {

/// As much of this part of a kernel image as there is.
inline std::string_view image_part(std::string_view image, std::size_t at, std::size_t size) {
  return image.substr(std::min(at, image.size()), size);
}

/// A little-endian number in its header.
inline std::size_t image_field(std::string_view image, std::size_t at, std::size_t size) {
  std::size_t value = 0;
  image_part(image, at, size).copy(reinterpret_cast<char*>(&value), size);
  return value;
}

}  // namespace pvisor::processor
