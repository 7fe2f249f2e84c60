// write-patch FOLDER [PATH...]: `pvisor diff` starts it. It is apart so that no other command loads libgit2.

#include "patch.hpp"
#include "pvisor/base/error.hpp"
#include "pvisor/os/console.hpp"
#include "pvisor/os/process.hpp"

int main(int count, char** arguments) try {
  using namespace pvisor::launcher;
  const auto changes = count > 1 ? held::Changes::load(arguments[1]) : std::nullopt;
  if (!changes)
    throw pvisor::failure("there is no saved list of changes")
        .with_remedy("free some disk space, and use `pvisor diff`");
  print_patch(*changes, held::select(*changes, {arguments + 2, arguments + count}));
  return 0;
} catch (const std::exception& error) {
  pvisor::tell_user(error.what());
  return pvisor::exit_code::usage;
}
