#include <random>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "pvisor/launcher/git/safety.hpp"
#include "pvisor/launcher/held/apply.hpp"
#include "pvisor/launcher/plan/file_planner.hpp"
#include "pvisor/launcher/plan/secrets.hpp"
#include "pvisor/os/places.hpp"
#include "pvisor/os/process.hpp"

namespace pvisor::launcher {
namespace {

using control::FileAccess;
using testing::ElementsAre;

TEST(Paths, OneIsWithinAnotherByWholeParts) {
  for (const char* folder : {"/", "//", "/a", "/a//b"}) EXPECT_TRUE(is_within("/a/b", folder)) << folder;
  for (const char* folder : {"a", "/ab", "/a/b/c"}) EXPECT_FALSE(is_within("/a/b", folder)) << folder;
}

TEST(Paths, SortAsTheStandardLibrarySortsThem) {
  std::mt19937 random(1);
  const auto some_path = [&] {
    std::string path;
    for (auto depth = random() % 4 + 1; depth > 0; --depth)
      path += std::array{
          "/a", "//a", "/a.b", "/a-", "/\xc3\xa9", "/a-name-of-more-than-one-stride"}[random() % 6];
    return Path(path);
  };
  for (int round = 0; round < 5000; ++round) {
    const Path one = some_path();
    const Path other = some_path();
    ASSERT_EQ(ByParts()(one, other), one < other) << one << other;
    ASSERT_EQ(is_within(one, other), !one.lexically_relative(other).native().starts_with(".."))
        << one << other;
  }
}

TEST(FilePlan, TheLongestMatchDecidesAsInANaiveModel) {
  std::mt19937 random(1);
  const auto some_path = [&] {
    std::string path;
    for (auto depth = random() % 4 + 1; depth > 0; --depth)
      path += std::array{"/a", "/a.b", "/a-", "/ab"}[random() % 4];
    return path;
  };
  for (int round = 0; round < 500; ++round) {
    control::FilePlan plan;
    for (int i = 0; i < 12; ++i) plan.rules[some_path()] = static_cast<FileAccess>(random() % 7);
    const std::string path = some_path();
    std::string longest = "/";
    std::size_t below = 0;
    for (const auto& rule : plan.rules) {
      if ((path + '/').starts_with(rule.first.native() + '/') && rule.first.native().size() > longest.size())
        longest = rule.first;
      below += rule.first.native().starts_with(path + '/') ? 1 : 0;
    }
    ASSERT_EQ(plan.access_at(path), plan.rules.at(longest)) << path;
    ASSERT_EQ(plan.rules_below(path).size(), below) << path;
  }
}

/// A home with a repository at ~/app, and an environment that has nothing else.
class FilePlannerTest : public testing::Test {
 protected:
  FilePlannerTest() {
    clearenv();
    setenv("HOME", home_.c_str(), 1);
    for (const char* folder : {"app/.git/hooks", ".aws", ".cache/ms-playwright"})
      std::filesystem::create_directories(home_ / folder);
    for (const char* file : {".aws/credentials", ".bashrc", "app/.mcp.json"}) write_file(home_ / file, "x");
  }
  ~FilePlannerTest() override {
    tree::remove(AT_FDCWD, home_);
    clearenv();
    for (const std::string& entry : environment_)
      setenv(std::string(variable_name(entry)).c_str(), variable_value(entry).data(), 1);
  }

  control::FilePlan plan(const Renderer& renderer = {}) const {
    const Path app = home_ / "app";
    return plan_files({settings_, {}, app, git::find_project(app, home_), {app / ".git"}}, renderer).plan;
  }
  /// The access at each of these, below home.
  Strings access_at(std::initializer_list<const char*> names, const Renderer& renderer = {}) const {
    const control::FilePlan made = plan(renderer);
    Strings all;
    for (const char* name : names)
      all.emplace_back(made.masked.contains(home_ / name) ? "masked" : name_of(made.access_at(home_ / name)));
    return all;
  }

  Strings environment_ = places::environment();
  Path home_ = std::filesystem::canonical(mkdtemp(std::string("/var/tmp/pvisor-home-XXXXXX").data()));
  Settings settings_;
};

TEST_F(FilePlannerTest, ConfinedWritesOnlyTheProjectInPlace) {
  EXPECT_THAT(access_at({"app/x", ".bashrc", ".npm/x", ".cache/ms-playwright/x", "/etc", ".aws/credentials",
                         ".local/state/pvisor/runs"}),
              ElementsAre("in_place", "held", "cached", "held", "read_only", "masked", "hidden"));
}

TEST_F(FilePlannerTest, WhatRunsLaterIsHeldAndItsFoldersArePinned) {
  EXPECT_THAT(access_at({"app/.git/hooks/x", "app/.mcp.json", "app/.git/config"}),
              ElementsAre("held", "held", "in_place"));
  EXPECT_TRUE(plan().pinned.contains(home_ / "app/.git"));
}

TEST_F(FilePlannerTest, StagedHoldsTheProjectAndTemporaryFiles) {
  settings_.file_mode = record::FileMode::staged;
  EXPECT_THAT(access_at({"app/x", "/tmp"}), ElementsAre("held", "held"));
}

TEST_F(FilePlannerTest, OpenProtectsOnlyWhatRunsLater) {
  settings_.file_mode = record::FileMode::open;
  EXPECT_THAT(access_at({"x", ".aws/credentials", ".bashrc", "app/.git/hooks"}),
              ElementsAre("in_place", "in_place", "read_only", "read_only"));
}

TEST_F(FilePlannerTest, WritableLiftsOnlyTheProtectionThatItNames) {
  settings_.writable = {home_, home_ / "app/.git/hooks"};
  EXPECT_THAT(access_at({"x", ".npm", ".bashrc", ".aws/credentials", "app/.git/hooks"}),
              ElementsAre("in_place", "in_place", "read_only", "hidden", "in_place"));
}

TEST_F(FilePlannerTest, HidingHomeLeavesTheProjectAndNoCache) {
  settings_.hide = {{home_}};
  EXPECT_THAT(access_at({"app/x", ".npm", ".bashrc"}), ElementsAre("in_place", "hidden", "hidden"));
}

TEST_F(FilePlannerTest, LandlockRefusesWhatItCannotHold) {
  EXPECT_THAT(access_at({"app/.mcp.json", ".bashrc", ".npm", ".aws/credentials"}, {Renderer::Tool::landlock}),
              ElementsAre("in_place", "read_only", "read_only", "hidden"));
}

TEST(Secrets, AMixedFileKeepsItsSettingsHoweverItWasSaved) {
  for (
      const auto& [name, text, shown] : std::initializer_list<std::array<std::string, 3>>{
          {".npmrc", "registry=https://u:p@a.test/\r\n  //a.test/:_AuthToken = t\r\nalways-auth=true",
           "registry=https://a.test/\r\nalways-auth=true"},
          {".npmrc", "//a.test/:_authToken=${NPM_TOKEN}\n", "//a.test/:_authToken=${NPM_TOKEN}\n"},
          {".yarnrc", "\"//a.test/:_authToken\" t\nemail a@a.test\n", "email a@a.test\n"},
          {".yarnrc.yml", "npmScopes:\n  a:\n    npmAuthToken: t\n", "npmScopes:\n  a:\n"},
          {".gitconfig",
           "[url \"https://t@a.test/\"]\n\textraHeader = Authorization: x\n\tinsteadOf = ssh://git@a.test/\n",
           "[url \"https://a.test/\"]\n\tinsteadOf = ssh://git@a.test/\n"},
          {".gitconfig", "proxy = u:p@proxy.test:1\n", "proxy = proxy.test:1\n"},
          {"settings.xml", "<id>a</id><password>p</password>", "<id>a</id><password></password>"},
          {"config.json", R"({"auths":{"a":{"auth":"t"}}})", "{\n  \"auths\": {\n    \"a\": {}\n  }\n}\n"}}) {
    EXPECT_EQ(without_secrets(name, text), shown);
  }
}

TEST(Secrets, AVariableGoesByItsName) {
  for (const char* name : {"GH_TOKEN", "AWS_SECRET_ACCESS_KEY", "PGPASSWORD", "stripe_api_key",
                           "npm_config_//a.test/:_authToken"})
    EXPECT_TRUE(is_secret_variable(name)) << name;
  for (const char* name :
       {"PATH", "SSH_AUTH_SOCK", "TOKENIZERS_PARALLELISM", "GIT_CONFIG_KEY_0", "MAX_TOKENS"})
    EXPECT_FALSE(is_secret_variable(name)) << name;
}

Strings unsafe_keys(const std::string& text) {
  Strings keys;
  for (const git::ConfigEntry& entry : git::unsafe_entries(
           "/p/.git/config", text, {}, [](const Path& path) { return is_within(path, "/p"); }))
    keys.push_back(entry.key);
  return keys;
}

TEST(GitConfig, FindsAnUnsafeKeyInEverySpelling) {
  for (const char* text : {"[core]\n\tpager = x\n", "\xef\xbb\xbf[CORE] PaGeR=x",
                           "[core]\r\n\tbare\r\npager\r\n", "[user]\nname = a \\\n b # \\\n[core]pager = x"})
    EXPECT_THAT(unsafe_keys(text), ElementsAre("core.pager")) << text;
}

TEST(GitConfig, TakesWhatGitWouldCutOrRefuseForUnsafe) {
  EXPECT_THAT(unsafe_keys(std::string("[remote \"a.uploadpack\0\"]\nurl = x\n", 33)), ElementsAre(""));
  EXPECT_THAT(unsafe_keys("[user]\nname = \"a\n"), ElementsAre(""));
}

TEST(GitConfig, JudgesTheValuesOfSafeKeys) {
  EXPECT_THAT(unsafe_keys("[remote \"a\"]\nurl = git@a.test:x\nurl = ssh://[::1]/x\ntagOpt = "
                          "--no-tags\n[core]\nworktree = ../s\n"),
              ElementsAre());
  EXPECT_THAT(
      unsafe_keys("[remote \"a\"]\nurl = ext::sh\n[submodule \"s\"]\nupdate = !x\n[core]\nworktree = /etc\n"),
      ElementsAre("remote.a.url", "submodule.s.update", "core.worktree"));
}

TEST(GitConfig, ReadsRandomTextAsGitDoes) {
  const Strings pieces{"[a]",  "[b \"c\\\"\"]", "[d.E]", "k",  "K-1", "=",    " = ", "v", "\"",
                       "\\\n", "\\n",           "\\",    "\n", "\n",  "\r\n", "#",   ";", " ",
                       "]"};
  const Path file = Path(testing::TempDir()) / fmt::format("pvisor-git-config-{}", getpid());
  std::mt19937 random(1);
  int accepted = 0;
  for (int round = 0; round < 600; ++round) {
    std::string text = "[s]\nk = ";
    for (auto count = random() % 10; count > 0; --count) text += pieces[random() % pieces.size()];
    write_file(file, text);
    const Output gits =
        output_of({"git", "config", "--file", file, "--list", "--name-only"}, places::environment());
    std::string ours;
    for (const git::ConfigEntry& entry : git::parse_config(text)) ours += entry.key + '\n';
    ASSERT_TRUE(gits.exit_code == 0 ? ours == gits.text : (ours == "\n" || ours.ends_with("\n\n"))) << text;
    accepted += gits.exit_code == 0 ? 1 : 0;
  }
  unlink(file.c_str());
  EXPECT_GT(accepted, 200);
}

TEST(HeldChanges, AListOfFormatOneOpensWhole) {
  const auto changes = held::Changes::load(PVISOR_SOURCE_DIR "/tests/unit/format-1/held");
  ASSERT_TRUE(changes);
  Strings all;
  for (const held::Change& change : changes->list)
    all.push_back(fmt::format("{} {} {}", name_of(change.kind), changes->display(change), change.runs_later));
  EXPECT_THAT(all, ElementsAre("added .mcp.json true", "modified file false", "removed gone false"));
  EXPECT_EQ(read_file(changes->source_of(changes->list[1])), "new\n");
}

}  // namespace
}  // namespace pvisor::launcher
