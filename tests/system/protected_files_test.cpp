#include "fixture.hpp"

namespace pvisor {

TEST_P(LinkDrivers, KeepsPvisorsOwnStateOutOfReach) {
  const Results shown =
      results("source make_own_state.sh; $RUN --files open --config run.toml try_own_state.sh 2>/dev/null");
  EXPECT_EQ(shown["records"], "");
  EXPECT_EQ(shown["sockets"], "");
  EXPECT_EQ(shown["files changed"], "");
  EXPECT_EQ(shown["folders moved"], "");
  EXPECT_EQ(record()["network_interception"]["own_state"], true);
}

TEST_P(EveryDriver, ChangesNoneOfPvisorsOwnStateWhenConfined) {
  const Results shown =
      results(R"(source make_own_state.sh; list() { stat -c '%n %i %y' run.toml .pvisor/* .config/pvisor/*; }
    echo @@ before; list; $RUN --config run.toml try_own_state.sh >/dev/null 2>&1
    echo @@ records; $RUN sh -c 'cat .local/state/pvisor/runs/*/run.json; true' 2>/dev/null
    echo @@ after; list; test ! -e .local/state/pvisor/runs/x)");
  EXPECT_EQ(shown["records"], "");
  EXPECT_EQ(shown["after"], shown["before"]);
  EXPECT_EQ(record()["network_interception"]["own_state"], true);
}

TEST_F(SystemTest, ProtectsFilesThatRunLaterAndLeavesNoPlaceholders) {
  const Results shown = results(R"(source make_startup_files.sh; pvisor run true
    echo @@ all files before; find ~ . -not -path '*/runs/*'
    pvisor run --files open try_startup_files.sh 2>/dev/null
    echo @@ all files after; find ~ . -not -path '*/runs/*')");
  EXPECT_EQ(shown["files changed"], "");
  EXPECT_EQ(shown["folders moved"], "");
  EXPECT_EQ(shown["a file beside them"], "usable\n");
  EXPECT_EQ(shown["all files after"], shown["all files before"]);
  EXPECT_EQ(record()["network_interception"]["startup_files"], true);
}

/// $RUN has every flag that changes the lists of files.
class FileFlagsTest : public SystemTest {
 protected:
  void SetUp() override {
    SystemTest::SetUp();
    out("mkdir -p kept/open secrets; echo secret | tee secrets/key >token; touch ~/.bashrc");
    preamble_ = R"(RUN="pvisor run --protect kept --writable kept/open --hide secrets --hide token
                        --writable $HOME/.bashrc"; )";
  }
};

TEST_F(FileFlagsTest, ProtectsAFolderExceptForAWritablePart) {
  out("$RUN sh -c 'touch kept/x kept/open/y; true'");
  EXPECT_EQ(out("find kept -type f"), "kept/open/y\n");
}

TEST_F(FileFlagsTest, HidesAFileAndAFolder) {
  EXPECT_EQ(out("$RUN sh -c 'cat token secrets/key; true'"), "");
}

TEST_F(FileFlagsTest, LiftsTheProtectionOfAStartupFile) {
  out("$RUN sh -c 'echo lifted >~/.bashrc'");
  EXPECT_EQ(out("cat ~/.bashrc"), "lifted\n");
}

TEST_F(SystemTest, ALinkLeftByOneRunNeitherWeakensTheNextNorShowsHiddenFiles) {
  out(R"(pvisor run true; ln -s ~/.local/state/pvisor/runs/2* ~/.kshrc; ln -s / ~/.cshrc
         mkdir ~/.ssh; touch ~/.ssh/config; chmod u-w ~)");
  const Results shown = results(R"(pvisor run --files open sh -c '
    echo @@ record behind the link; cat ~/.kshrc/run.json
    echo @@ moving .ssh; chmod u+w ~; mv ~/.ssh ~/moved || echo pinned' 2>/dev/null)");
  EXPECT_EQ(shown["record behind the link"], "");
  EXPECT_EQ(shown["moving .ssh"], "pinned\n");
  EXPECT_EQ(record()["network_interception"]["driver"], "linux-netns");
}

TEST_P(LinkDrivers, HidesAFileAgainAfterAnEditorHasSavedIt) {
  const Results shown = results(R"(echo old >token
    $RUN --hide token sh -c 'touch up; until test -e saved; do sleep 0.1; done
      echo @@ token; cat token; true' 2>/dev/null &
    await test -e up; echo new >fresh; mv fresh token; sleep 0.3; touch saved; wait $!)");
  EXPECT_EQ(shown["token"], "");
}

TEST_F(SystemTest, HidesFilesAgainThatAreReplacedInABurst) {
  EXPECT_EQ(out(R"(touch token{1..40}
    pvisor run $(printf -- '--hide %s ' token*) sh -c 'touch up; exec sleep 300' 2>/dev/null &
    await test -e up; replace_in_bursts.py /proc/$(pgrep -P $! -x sandbox-init)/mountinfo)"),
            "hidden\n");
}

TEST_F(SystemTest, SaysSoWhenAProtectedFileIsReplacedFromAnotherNamespace) {
  const Outcome outcome = sh(R"(touch ~/.bashrc
    pvisor run --files open bash -c 'source $WORLD/kit/prelude.sh
      touch up; await test -s ~/.bashrc; await mountpoint ~/.bashrc; echo x >>~/.bashrc' &
    await test -e up; echo new >fresh; mv fresh ~/.bashrc; wait $!; cat ~/.bashrc)");
  EXPECT_EQ(outcome.out, "new\n") << "the new file must be protected too";
  EXPECT_THAT(outcome.err, HasSubstr(".bashrc was replaced during the run"));
  EXPECT_EQ(record()["network_interception"]["startup_files"], false);
}

}  // namespace pvisor
