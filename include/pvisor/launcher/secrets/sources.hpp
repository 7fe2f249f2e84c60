#pragma once

#include <list>

#include "pvisor/event/reactor.hpp"
#include "pvisor/launcher/config/settings.hpp"

namespace pvisor::launcher {

/// Reads each secret's source and gives it a placeholder. Those of `settings` come first, in their order.
/// Throws if a source fails.
std::vector<control::Secret> read_secrets(const Settings& settings, std::vector<control::Secret> from_presets,
                                          const Path& workspace);

/// Reads the sources again, as often as the user asked, in a child process so that the run goes on meanwhile.
class SecretRefresher {
 public:
  SecretRefresher(Reactor& reactor, const Settings& settings, const Path& workspace,
                  std::function<void(control::SecretValue)> on_value);
  ~SecretRefresher();

 private:
  struct Source {
    std::size_t index;
    Timer next;
    Watch answer;
    std::string text;
    pid_t reader = 0;
    bool has_complained = false;
  };

  void schedule(Source& source);
  void on_readable(Source& source);

  Reactor& reactor_;
  const Settings& settings_;
  Path workspace_;
  std::function<void(control::SecretValue)> on_value_;
  std::list<Source> sources_;
};

}  // namespace pvisor::launcher
