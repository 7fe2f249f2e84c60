#pragma once

#include "pvisor/base/error.hpp"
#include "pvisor/launcher/presets/outside.hpp"
#include "pvisor/os/places.hpp"
#include "pvisor/os/process.hpp"

namespace pvisor::launcher {

class Podman {
 public:
  Podman(Strings environment, const std::vector<Path>& unsafe)
      : path_(places::program("podman", path_outside(unsafe)).value_or("")),
        environment_(environment_outside(std::move(environment), unsafe)) {
    if (path_.empty())
      throw failure("a container run needs Podman").with_remedy("install the package podman");
  }

  Strings command(Strings arguments) const {
    arguments.insert(arguments.begin(), path_);
    return arguments;
  }
  /// `variables` are added to its environment.
  Output attempt(const Strings& arguments, const Strings& variables = {}) const {
    return output_of(command(arguments), with_variables(environment_, variables));
  }
  /// The last line of its output, which comes after any warnings.
  std::string require(const Strings& arguments, const Strings& variables = {}) const {
    const Output output = attempt(arguments, variables);
    const auto lines = split(output.text, "\n");
    std::string last(lines.empty() ? "" : lines.back());
    if (output.exit_code != 0)
      throw failure("podman {} failed: {}", arguments[0], last).with_remedy("see `pvisor doctor`");
    return last;
  }

 private:
  std::string path_;
  Strings environment_;
};

}  // namespace pvisor::launcher
