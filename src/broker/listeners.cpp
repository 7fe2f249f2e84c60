#include "listeners.hpp"

#include <cstring>
#include <fstream>

#include "pvisor/base/text.hpp"

namespace pvisor::broker {
namespace {

/// The kernel prints an address as 32-bit words, in its own byte order.
std::optional<IpAddress> parse_printed(std::string_view hex) {
  ByteString bytes(hex.size() / 8 * 4);
  for (std::size_t i = 0; i < bytes.size(); i += 4) {
    const auto word = static_cast<std::uint32_t>(parse_number(hex.substr(2 * i, 8), 16).value_or(0));
    std::memcpy(&bytes[i], &word, sizeof word);
  }
  return IpAddress::from_bytes(bytes);
}

}  // namespace

std::vector<ino_t> tcp_listeners_at(const Endpoint& endpoint) {
  std::vector<ino_t> inodes;
  for (const char* table : {"/proc/self/net/tcp", "/proc/self/net/tcp6"}) {
    std::ifstream file(table);
    std::string line;
    std::getline(file, line);
    while (std::getline(file, line)) {
      const auto fields = split(line, " :");
      if (fields.size() < 14 || fields[5] != "0A") break;  // Listeners come first.
      const auto address = parse_printed(fields[1]);
      const bool covers = address == endpoint.address || address == IpAddress() ||
                          (address == IpAddress(0) && endpoint.address.is_v4());
      if (covers && parse_number(fields[2], 16) == endpoint.port)
        inodes.push_back(parse_number(fields[13]).value_or(0));
    }
  }
  return inodes;
}

std::vector<ino_t> abstract_listeners_at(std::string_view name) {
  std::vector<ino_t> inodes;
  std::ifstream file("/proc/self/net/unix");
  for (std::string line; std::getline(file, line);) {
    const auto fields = split(line, " ");
    if (fields.size() < 8 || fields[3] != "00010000") continue;
    const auto name_start = static_cast<std::size_t>(fields[7].data() - line.data());
    if (std::string_view(line).substr(name_start) == name)
      inodes.push_back(parse_number(fields[6]).value_or(0));
  }
  return inodes;
}

}  // namespace pvisor::broker
