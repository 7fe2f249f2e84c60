#pragma once

#include "pvisor/base/error.hpp"
#include "pvisor/os/places.hpp"
#include "pvisor/os/process.hpp"

namespace pvisor::launcher {

class Podman {
 public:
  Podman() : path_(places::program("podman").value_or("")) {
    if (path_.empty())
      throw failure("a container run needs Podman").with_remedy("install the package podman");
  }

  Strings command(Strings arguments) const {
    arguments.insert(arguments.begin(), path_);
    return arguments;
  }
  Output attempt(const Strings& arguments, const Strings& environment = places::environment()) const {
    return output_of(command(arguments), environment);
  }
  /// The last line of its output, which comes after any warnings.
  std::string require(const Strings& arguments, const Strings& environment = places::environment()) const {
    const Output output = attempt(arguments, environment);
    const auto lines = split(output.text, "\n");
    std::string last(lines.empty() ? "" : lines.back());
    if (output.exit_code != 0)
      throw failure("podman {} failed: {}", arguments[0], last).with_remedy("see `pvisor doctor`");
    return last;
  }

 private:
  std::string path_;
};

}  // namespace pvisor::launcher
