#pragma once

#include "pvisor/os/files.hpp"

namespace pvisor::record {

/// Appends lines to a file. A line is there whole or not at all, even when the disk fills.
class LogFile {
 public:
  explicit LogFile(const Path& path);

  /// False if the lines could not be stored; errno says why.
  bool append(std::string_view lines);

 private:
  Fd file_;
  std::size_t size_ = 0;
};

}  // namespace pvisor::record
