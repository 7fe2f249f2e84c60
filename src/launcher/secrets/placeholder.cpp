#include "placeholder.hpp"

#include <unistd.h>

#include <boost/uuid/name_generator_sha1.hpp>

#include "pvisor/base/error.hpp"
#include "pvisor/base/text.hpp"
#include "pvisor/control/public_prefix.hpp"
#include "pvisor/os/places.hpp"

namespace pvisor::launcher {
namespace {

/// Of runs that make it at the same time, the first one's counts.
boost::uuids::uuid users_key() {
  boost::uuids::uuid key{};
  const Path file = places::runs() / ".placeholder-key";
  if (access(file.c_str(), F_OK) < 0) {
    check(getentropy(key.begin(), key.size()), "get random bytes");
    make_private_directories(places::runs());
    const Path draft = fmt::format("{}.{}", file.native(), getpid());
    write_file(draft, std::string(key.begin(), key.end()));
    std::ignore = link(draft.c_str(), file.c_str());
    unlink(draft.c_str());
  }
  const std::string bytes = read_file(file);
  std::copy_n(bytes.begin(), std::min(bytes.size(), key.size()), key.begin());
  return key;
}

}  // namespace

std::string placeholder_for(const std::string& name, const std::string& value) {
  std::string placeholder(control::public_prefix(value));
  constexpr std::string_view alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
  const boost::uuids::name_generator_sha1 hash(users_key());
  for (unsigned block = 0; placeholder.size() < value.size(); ++block) {
    for (const std::uint8_t byte : hash(fmt::format("{} {}", block, name)))
      placeholder += alphabet[byte % alphabet.size()];
  }
  return placeholder.substr(0, value.size());
}

}  // namespace pvisor::launcher
