#include "pvisor/launcher/secrets/sources.hpp"

#include <unistd.h>

#include <csignal>

#include "placeholder.hpp"
#include "pvisor/base/error.hpp"
#include "pvisor/launcher/presets/outside.hpp"
#include "pvisor/os/console.hpp"
#include "pvisor/os/places.hpp"
#include "pvisor/url/url.hpp"

namespace pvisor::launcher {
namespace {

constexpr std::size_t longest_value = 16384;

std::string output_of_source(const SecretSetting& setting, const Settings& settings, const Path& workspace) {
  std::vector<Path> places = workload_places(workspace);
  for (const Path& path : settings.writable) places.push_back(std::filesystem::weakly_canonical(path));
  for (const std::string& word : setting.from_command) {
    std::error_code unknown;
    const Path real = word.starts_with('/') ? std::filesystem::weakly_canonical(word, unknown) : Path();
    if (std::ranges::any_of(places, [&](const Path& place) {
          return is_within(real, place) || word.find(place.native() + '/') != std::string::npos;
        }))
      throw failure("its command names {}, which a workload can write", word)
          .with_remedy("keep that outside the project and /tmp");
  }
  const Output output = run_outside(setting.from_command, places);
  if (output.exit_code == exit_code::not_found)
    throw failure("its command, {}, was not found outside the project", setting.from_command[0])
        .with_remedy("install it, or give its whole path");
  // What it printed is not shown, since that may hold the secret.
  if (output.exit_code != 0)
    throw failure("its command, {}, exited with {}", setting.from_command[0], output.exit_code)
        .with_remedy("run it yourself to see why");
  return output.text;
}

void check_value(std::string_view value) {
  if (value.size() > longest_value ||
      !std::ranges::all_of(value, [](char c) { return c >= ' ' && c <= '~'; }))
    throw failure("it is over 16 KiB, or has several lines or a character that no header can hold")
        .with_remedy("give the token alone");
}

std::string value_of(const SecretSetting& setting, const Settings& settings, const Path& workspace) {
  return at_place("the secret " + setting.secret.name, [&] {
    std::string text = places::variable(setting.from_variable.c_str()).value_or("");
    if (setting.from_file) text = read_file(*setting.from_file, 1U << 20);
    if (!setting.from_command.empty()) text = output_of_source(setting, settings, workspace);
    const std::string_view value =
        trim(std::string_view(text).substr(text.starts_with("\xef\xbb\xbf") ? 3 : 0));
    if (value.empty() && !setting.from_variable.empty())
      throw failure("the variable {} is not set, or is empty", setting.from_variable)
          .with_remedy("export the value in it");
    if (value.empty())
      throw failure("its {} is empty", setting.from_file ? "file" : "command's output")
          .with_remedy("sign in, or put the token there");
    check_value(value);
    return std::string(value);
  });
}

}  // namespace

std::vector<control::Secret> read_secrets(const Settings& settings, std::vector<control::Secret> from_presets,
                                          const Path& workspace) {
  std::vector<control::Secret> secrets;
  for (const SecretSetting& setting : settings.secrets) {
    secrets.push_back(setting.secret);
    secrets.back().value = value_of(setting, settings, workspace);
  }
  std::ranges::move(from_presets, std::back_inserter(secrets));
  for (control::Secret& secret : secrets) {
    const std::string label =
        secret.name.empty() ? "for " + secret.hosts.at(0).target() + secret.authorizes_below : secret.name;
    at_place("the secret " + label, [&] { check_value(secret.value); });
    secret.placeholder = placeholder_for(label, secret.value);
    std::string& field = secret.authorization;
    if (const std::size_t at = field.rfind("{}"); at != std::string::npos)
      field.replace(at, 2, secret.placeholder);
    if (field.starts_with("Basic ")) field = basic_authorization(field.substr(6));
    if (secret.value.size() < control::Secret::shortest_scrubbed)
      tell_user(fmt::format("the secret {} has under {} characters, so a reply that echoes it will show it",
                            label, control::Secret::shortest_scrubbed));
  }
  return secrets;
}

SecretRefresher::SecretRefresher(Reactor& reactor, const Settings& settings, const Path& workspace,
                                 std::function<void(control::SecretValue)> on_value)
    : reactor_(reactor), settings_(settings), workspace_(workspace), on_value_(std::move(on_value)) {
  for (std::size_t index = 0; index < settings.secrets.size(); ++index) {
    if (settings.secrets[index].refresh) schedule(sources_.emplace_back(Source{index, Timer(reactor)}));
  }
}

SecretRefresher::~SecretRefresher() {
  for (const Source& source : sources_) {
    if (source.reader != 0 && killpg(source.reader, SIGKILL) == 0) wait_for_exit(source.reader);
  }
}

void SecretRefresher::schedule(Source& source) {
  source.next.start(*settings_.secrets[source.index].refresh, [this, &source] {
    auto [ours, theirs] = make_pipe();
    source.reader = spawn([&, pipe = theirs.get()] {
      setsid();  // It must not take the workload's terminal.
      close_descriptors_except({pipe});
      unblock_all_signals();
      try {
        return write_all(pipe, value_of(settings_.secrets[source.index], settings_, workspace_)) ? 0 : 1;
      } catch (const Error& error) {
        write_all(pipe, error.what());
        return 1;
      }
    });
    source.next.start(std::chrono::minutes(1), [&source] { killpg(source.reader, SIGKILL); });
    set_nonblocking(ours.get());
    source.answer = Watch(reactor_, std::move(ours));
    source.answer.whenever_readable([this, &source] { on_readable(source); });
  });
}

void SecretRefresher::on_readable(Source& source) {
  std::array<char, 4096> chunk;
  const ssize_t size = read(source.answer.fd(), chunk.data(), chunk.size());
  if (size > 0) source.text.append(chunk.data(), static_cast<std::size_t>(size));
  if (size != 0) return;
  source.answer = {};
  const bool failed = wait_for_exit(std::exchange(source.reader, 0)) != 0;
  const std::string text = std::exchange(source.text, {});
  if (!failed) on_value_({source.index, text});
  if (!std::exchange(source.has_complained, failed) && failed)
    tell_user((text.empty() ? "the secret " + settings_.secrets[source.index].secret.name +
                                  ": its source took over a minute"
                            : text) +
              ". Its last value stays in use");
  schedule(source);
}

}  // namespace pvisor::launcher
