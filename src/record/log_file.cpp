#include "pvisor/record/log_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "pvisor/base/error.hpp"

namespace pvisor::record {

LogFile::LogFile(const Path& path)
    : file_(check(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0600), "create {}",
                  path.native())) {}

bool LogFile::append(std::string_view lines) {
  if (write_all(file_.get(), lines)) {
    size_ += lines.size();
    return true;
  }
  const int error = errno;
  if (ftruncate(file_.get(), static_cast<off_t>(size_)) < 0) file_.reset();
  errno = error;
  return false;
}

}  // namespace pvisor::record
