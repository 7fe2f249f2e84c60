#include <span>

#include "pvisor/os/process.hpp"
#include "world.hpp"

/// in_world user|root SCRIPT
int main(int count, char** arguments) {
  using namespace pvisor;
  const Strings words(arguments, arguments + count);
  exit_with([&] {
    world::enter();
    return execute(
        {"bash", world::root() / "kit/enter.sh", words.at(1), world::root() / "cases/main", words.at(2)},
        {"PATH=/usr/bin:/bin:/usr/sbin:/sbin", "WORLD=" + world::root().native()});
  });
}
