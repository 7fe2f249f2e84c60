#include "fixture.hpp"

namespace pvisor {

TEST_P(EveryDriver, KeepsCachesForTheProjectAlone) {
  preamble_ += R"(cache='cd; mkdir -p ${npm_config_cache:=.npm}; cd $npm_config_cache'; )";
  EXPECT_EQ(sh(R"($RUN sh -c "$cache; echo kept >entry")").err, "");
  EXPECT_EQ(out(R"($RUN sh -c "$cache; cat entry"; ls -A ~ | grep -c npm || true)"), "kept\n0\n");
  EXPECT_EQ(out(R"(mkdir ../other; cd ../other; $RUN sh -c "$cache; ls")"), "");
}

TEST_F(SystemTest, TheUsersCachesShowThroughAndNeverChange) {
  EXPECT_EQ(out(R"(mkdir -p ~/.cache/tool; echo user | tee ~/.cache/tool/{a,b} >/dev/null
    pvisor run sh -c 'cd ~/.cache/tool; echo run >>a; rm b'; pvisor run cat ~/.cache/tool/a; cat ~/.cache/tool/*)"),
            "user\nrun\nuser\nuser\n");
}

TEST_F(SystemTest, ABrowserIsHeldAndNotCached) {
  EXPECT_THAT(sh("pvisor run sh -c 'mkdir -p ~/.cache/ms-playwright; touch ~/.cache/ms-playwright/browser "
                 "~/.cache/entry'")
                  .err,
              HasSubstr("held 1 change: ~/.cache/ms-playwright/browser\n"));
}

TEST_F(SystemTest, RunsSideBySideAllAddToTheCache) {
  EXPECT_EQ(out(R"(pvisor run sh -c 'mkdir -p ~/.npm/d; touch ~/.npm/d/0'
    pvisor run sh -c 'touch up; until test -e go; do sleep 0.02; done; ls ~/.npm/d; touch ~/.npm/d/long' & await test -e up
    seq 70 | xargs -P4 -I{} pvisor run touch ~/.npm/d/{}; touch go; wait $!
    pvisor run ls ~/.npm/d | wc -l; ls $(field files.caches) | wc -l)"),
            "0\n72\n2\n");
}

TEST_F(SystemTest, StatusShowsTheCachesAndPruneRemovesThem) {
  EXPECT_THAT(out("pvisor run sh -c 'head -c 2000000 /dev/zero >~/.cache/entry'; pvisor status"),
              ContainsRegex("Caches +2.0 MB in /"));
  EXPECT_EQ(out("pvisor prune --caches"), "Removed 2.0 MB of caches\n");
  EXPECT_EQ(sh("pvisor run test -e ~/.cache/entry").code, 1);
}

/// A real package manager under a host driver, with default flags.
class ToolTest : public SystemTest, public testing::WithParamInterface<std::tuple<std::string, std::string>> {
 protected:
  void SetUp() override {
    SystemTest::SetUp();
    preamble_ = fmt::format("export PVISOR_DRIVER={}; tool={}; ", std::get<0>(GetParam()), tool());
    out(R"(echo registry=https://a.test/npm/ >~/.npmrc; git config --global user.email tester@a.test
mkdir ~/.cargo; cat >~/.cargo/config.toml <<END
net.git-fetch-with-cli = true
source.crates-io.replace-with = "world"
source.world.registry = "http://a.test/index/.git"
END)");
    // So that it is found as an installed one would be.
    if (tool().starts_with("pnpm"))
      preamble_ += "mkdir -p ../bin; ln -sf /bin/true ../bin/pnpm; PATH+=:$PWD/../bin; ";
  }
  static std::string tool() { return std::get<1>(GetParam()); }
};
INSTANTIATE_TEST_SUITE_P(Real, ToolTest,
                         testing::Combine(testing::Values("netns", "seccomp"),
                                          testing::Values("npm", "pnpm", "pnpm-10", "pip", "uv", "go",
                                                          "cargo", "gradle", "git")),
                         [](const auto& each) {
                           return std::get<0>(each.param) + "_" +
                                  join(split(std::get<1>(each.param), "-"), "");
                         });

TEST_P(ToolTest, WorksFourAtOnceAndAgainFromItsCache) {
  if (tool() == "uv") REQUIRE_PROGRAM("$WORLD/uv/bin/uv");
  const Outcome first = sh("seq 4 | xargs -P4 -n1 pvisor run --allow a.test use_tool.sh $tool");
  EXPECT_EQ(first.out, "installed\ninstalled\ninstalled\ninstalled\n");
  EXPECT_EQ(first.err, "");
  // pip and git have no offline mode.
  const Outcome again =
      sh(tool() == "pip" || tool() == "git" ? "pvisor run --allow a.test use_tool.sh $tool 1"
                                            : "pvisor run use_tool.sh $tool 1 offline");
  EXPECT_EQ(again.out, "installed\n");
  EXPECT_EQ(again.err, "");
  EXPECT_EQ(out("ls -A | xargs"), "1 2 3 4\n");
}

TEST_F(SystemTest, PnpmWorksOutsideAfterInsideWithNoReinstall) {
  for (const std::string tool : {"pnpm", "pnpm-10"}) {
    EXPECT_EQ(out("tool=" + tool + R"(; echo registry=https://a.test/npm/ >~/.npmrc; touch pnpm-lock.yaml
      pvisor run --allow a.test use_tool.sh $tool $tool; cd $tool; touch node_modules/mark
      pnpm.sh $tool add --save-dev greeting >&2; ls node_modules | xargs)"),
              "installed\ngreeting mark\n")
        << tool;
  }
}

TEST_F(SystemTest, GradleBuildsWhileAnIdleDaemonOutsideHoldsItsLocks) {
  EXPECT_EQ(
      out(R"(trap 'gradle -g ~/.gradle --stop >/dev/null 2>&1' EXIT; DAEMON=--daemon use_tool.sh gradle outside
    pvisor run --allow a.test --timeout 50s use_tool.sh gradle inside)"),
      "installed\ninstalled\n");
}

TEST_F(SystemTest, NpmAndGoBuildInAVm) {
  EXPECT_EQ(
      out(R"(echo registry=https://a.test/npm/ >~/.npmrc; pvisor run --allow a.test use_tool.sh go warm >&2
    pvisor run --quiet --vm --allow a.test sh -c 'use_tool.sh npm 1; use_tool.sh go 2' 2>&1)"),
      "installed\ninstalled\n");
}

}  // namespace pvisor
