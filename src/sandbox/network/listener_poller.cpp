#include "pvisor/sandbox/network/listener_poller.hpp"

#include <fstream>

#include "pvisor/base/text.hpp"

namespace pvisor::sandbox {

ListenerPoller::ListenerPoller(Reactor& reactor, Path process, Duration period,
                               std::function<void(std::uint16_t)> on_listener)
    : process_(std::move(process)),
      period_(period),
      on_listener_(std::move(on_listener)),
      next_look_(reactor) {
  next_look_.start(period_, [this] { look(); });
}

void ListenerPoller::look() {
  constexpr std::string_view listening = "0A";
  for (const char* table : {"net/tcp", "net/tcp6"}) {
    std::ifstream file(process_ / table);
    std::string line;
    std::getline(file, line);
    // Listeners come first.
    for (std::vector<std::string_view> fields;
         std::getline(file, line) && (fields = split(line, " :")).size() > 5 && fields[5] == listening;) {
      const auto port = static_cast<std::uint16_t>(parse_number(fields[2], 16).value_or(0));
      if (seen_.insert(port).second) on_listener_(port);
    }
  }
  next_look_.start(period_, [this] { look(); });
}

}  // namespace pvisor::sandbox
