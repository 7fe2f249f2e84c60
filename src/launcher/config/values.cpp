#include "values.hpp"

#include <map>

#include "pvisor/os/places.hpp"

namespace pvisor::launcher {
namespace {

/// A number followed by one of `units`, times that unit's factor. Nothing if it is neither.
std::optional<double> parse_quantity(std::string_view text, const std::map<std::string, double>& units) {
  const auto quantity = split_quantity(text);
  const auto unit = quantity ? units.find(lowercase(quantity->unit)) : units.end();
  if (unit == units.end()) return std::nullopt;
  return quantity->amount * unit->second;
}

}  // namespace

std::uint64_t parse_count(std::string_view text, std::uint64_t least, std::uint64_t most) {
  const auto count = parse_number(trim(text));
  if (!count || *count < least || *count > most)
    fail("'{}' is not a whole number from {} to {}", text, least, most);
  return *count;
}

Duration parse_duration(std::string_view text) {
  const auto seconds =
      parse_quantity(text, {{"ms", 0.001}, {"", 1}, {"s", 1}, {"m", 60}, {"h", 3600}, {"d", 86400}});
  if (!seconds || !(*seconds > 0 && *seconds < 1e9))
    throw failure("'{}' is not a length of time", text).with_remedy("write one such as 30s, 5m, 2h or 7d");
  return std::chrono::duration_cast<Duration>(std::chrono::duration<double>(*seconds));
}

std::uint64_t parse_mebibytes(std::string_view text) {
  const auto size = parse_quantity(
      text, {{"", 1}, {"m", 1}, {"mb", 1}, {"mib", 1}, {"g", 1024}, {"gb", 1024}, {"gib", 1024}});
  if (!size || !(*size >= 128 && *size <= 1 << 22))
    throw failure("'{}' is not a size from 128M to 4096G", text).with_remedy("write one such as 512M or 2G");
  return static_cast<std::uint64_t>(*size);
}

Path parse_path(const Given& given) {
  const std::string_view text = given.text;
  if (text.empty() || contains(text, '\0'))
    throw failure("the path is empty or not text").with_remedy("give a file's name");
  if (text.starts_with('$')) {
    const std::size_t slash = std::min(text.find('/'), text.size());
    const std::string name = join(split(text.substr(1, slash - 1), "{}"), "");
    const auto value = places::variable(name.c_str());
    if (!value || !value->starts_with('/'))
      throw failure("the variable {} does not hold an absolute path", name)
          .with_remedy("set it, or write ./{} for a file of that name", text);
    return parse_path({*value + std::string(text.substr(slash)), given.origin, given.folder});
  }
  const bool in_home = text == "~" || text.starts_with("~/");
  const Path path = (in_home ? places::home() / ("." + std::string(text.substr(1))) : given.folder / text)
                        .lexically_normal();
  return path.has_filename() ? path : path.parent_path();
}

std::string parse_variable_name(std::string_view text) {
  text = trim(text);
  const auto fits = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  // The text is not shown: it may be a secret, put where its variable's name belongs.
  if (text.empty() || !std::all_of(text.begin(), text.end(), fits))
    fail("this takes a variable's name, such as API_KEY, and no value");
  return std::string(text);
}

policy::Rule parse_secret_host(std::string_view text, const std::string& origin) {
  const policy::Target target = policy::Target::parse(text);
  if (target.udp) throw failure("a secret is sent only over TLS").with_remedy("leave out /udp");
  return {.host = target.host, .ports = {target.port.value_or(443)}, .origin = origin, .is_implied = true};
}

void add_secret_setting(Settings& settings, SecretSetting setting) {
  const std::string& name = setting.secret.name;
  if (setting.secret.hosts.empty())
    throw failure("the secret {} has no host", name).with_remedy("name those that it is for");
  const auto known =
      std::ranges::find(settings.secrets, name, [](const SecretSetting& other) { return other.secret.name; });
  if (known == settings.secrets.end()) return settings.secrets.push_back(std::move(setting));
  if (!setting.origin.starts_with("--"))
    throw failure("the secret {} is defined at {} already", name, known->origin)
        .with_remedy("list all its hosts there");
  std::ranges::move(setting.secret.hosts, std::back_inserter(known->secret.hosts));
}

}  // namespace pvisor::launcher
