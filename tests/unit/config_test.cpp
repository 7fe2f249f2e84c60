#include <sys/mman.h>

#include <regex>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "pvisor/base/error.hpp"
#include "pvisor/base/json.hpp"
#include "pvisor/launcher/config/layers.hpp"
#include "pvisor/launcher/config/options.hpp"
#include "pvisor/launcher/project/trust.hpp"
#include "pvisor/policy/json.hpp"

namespace pvisor::launcher {
namespace {

const Path examples = PVISOR_SOURCE_DIR "/config/examples";

Settings load_text(std::string_view text) {
  const Fd file(memfd_create("config", 0));
  write_all(file.get(), text);
  Settings settings;
  load_config(path_of(file), read_config(path_of(file)), settings);
  return settings;
}

std::string rules_in(std::string_view text) {
  return std::regex_replace(to_text(Json(policy::Policy{load_text(text).rules})), std::regex("fd/\\d+"), "");
}

TEST(Config, TheExamplesLoadHoweverTheyWereSaved) {
  for (const char* name : {"minimal.toml", "agent.toml", "vm.toml"}) {
    const std::string text = read_file(examples / name);
    EXPECT_THAT(rules_in(text), testing::HasSubstr("example"));
    EXPECT_EQ(rules_in("\xef\xbb\xbf" + std::regex_replace(text, std::regex("\n"), " \t\r\n")),
              rules_in(text))
        << name;
  }
}

TEST(Config, TheExamplePolicyFileLoadsAsALayer) {
  std::string folder = std::filesystem::temp_directory_path() / "pvisor-XXXXXX";
  const Path workspace = mkdtemp(folder.data());
  make_private_directories(workspace / ".pvisor");
  write_file(workspace / ".pvisor/policy.toml", read_file(examples / "policy.toml"));
  const policy::Layer layer = load_layers(workspace).back();
  std::filesystem::remove_all(workspace);
  EXPECT_EQ(layer.mode, policy::Mode::unrestricted);
  EXPECT_EQ(layer.deny.size(), 2U);
}

TEST(Config, ValuesIgnoreLetterCaseAndSpaces) {
  const Settings settings = load_text(
      "[run]\nexecutor = ' VM '\n[overlaynet]\npolicy = 'Internet'\nallow = [' A.Test.:443 "
      "']\n[vm]\nmemory_mib = 512");
  EXPECT_EQ(settings.executor, ExecutorKind::vm);
  EXPECT_EQ(settings.mode, policy::Mode::internet);
  EXPECT_EQ(settings.rules.allow.at(0).host.name, "a.test");
  EXPECT_EQ(settings.memory_mib, 512U);
}

TEST(Config, AMistakeNamesItsLineAndTheFix) {
  using namespace std::string_literals;
  for (const auto& [text, message] : std::vector<std::pair<std::string, const char*>>{
           {"[overlaynet]\nalow = []", ":2: unknown key 'alow' in [overlaynet]; did you mean 'allow'?"},
           {"[overlay]", ":1: unknown key 'overlay' in the file; did you mean 'overlaynet'?"},
           {"allow = []", "put [overlaynet] above it"},
           {"[overlaynet]\nallow = 'a.test'", "square brackets"},
           {"[overlaynet.rules]\nhost = 'a'", "double brackets"},
           {"[[overlaynet.rules]]\nports = [1]", "needs a 'host'"},
           {"[[overlaynet.rules]]\nhost = 'a.test:1'", ":2: 'host' takes a host alone"},
           {"[[overlaynet.deny]]\nhost = 'a'\nports = [0]", ":3: '0' is not a port"},
           {"[[overlaynet.limits]]\nbytes_per_second = 0", "from 1 to"},
           {"[overlaynet]\nmax_flows = -1", "from 1 to"},
           {"[run]\nquiet = 'yes'", "true or false"},
           {"[overlaynet]\npolicy = 'unrestricted'", "not one of allowlist, internet, public, deny"},
           {"[[gateway.routes]]\nname = '*'\nprovider = 'openai'\nupstream = 'a.test'",
            ":4: 'upstream' takes an http"},
           {"\xff\xfe[\0r\0"s, "save it as UTF-8"},
           {"[run]\nname = “x”", ":2:"},
           {"[run]\nname = '#'\n\"'\".a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a = 1",
            ":3: a key has more than 16 parts"},
           {"[a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a]", ":1: a key has more than 16 parts"},
           {"a = " + std::string(100'000, '['), "maximum nested value depth of 16"},
           {std::string(2 << 20, '#'), "over the limit of 1 MiB"}}) {
    EXPECT_THAT([content = text] { load_text(content); },
                testing::ThrowsMessage<Error>(testing::HasSubstr(message)));
  }
}

TEST(Config, DotsInStringsAndCommentsAreNoPartsOfAKey) {
  const std::string dots(40, '.');
  EXPECT_EQ(load_text("# " + dots + "\n[run]\nname = \"\"\"\\\"\n" + dots + "\"\"\"\"").name,
            "\"\n" + dots + "\"");
}

TEST(Config, EveryOptionIsInTheManual) {
  const std::string manual = read_file(PVISOR_SOURCE_DIR "/docs/configuration.md");
  for (const Option& option : options()) {
    EXPECT_TRUE(option.flag.empty() || manual.find(fmt::format("`--{}", option.flag)) != std::string::npos)
        << option.flag;
    EXPECT_TRUE(option.key.empty() || manual.find(fmt::format("`{}", option.key)) != std::string::npos)
        << option.key;
  }
}

}  // namespace
}  // namespace pvisor::launcher
