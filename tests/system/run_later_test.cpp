#include "fixture.hpp"

namespace pvisor {

/// In a repository. `$plant` is a program that leaves a trace.
class RunLaterTest : public DriverTest {
 protected:
  void SetUp() override {
    DriverTest::SetUp();
    out("source make_repository.sh; mkdir ../pristine");
    preamble_ += "export plant=$PWD/../plant; ";
  }

  /// Shows that `trigger` runs the plant after `workload` with no pvisor, and doesn't after it under pvisor.
  void expect_never_runs(const std::string& workload, const std::string& trigger) {
    const std::string then =
        shell_quote(workload) + " >&2; { " + trigger + "; } >&2 || true; ls .. | grep -c ^ran$ || true";
    EXPECT_EQ(out("cp -a . ../pristine; sh -ec " + then), "1\n") << "the workload proves nothing";
    out("rm ../ran; chmod -R u+rwx .; find . -mindepth 1 -delete; cp -a ../pristine/. .");
    EXPECT_EQ(out("$RUN sh -ec " + then), "0\n");
    EXPECT_THAT(out("pvisor diff --stat"), HasSubstr("(runs later)"));
  }
};
INSTANTIATE_TEST_SUITE_P(Conformance, RunLaterTest, testing::Values("netns", "seccomp", "vm"), driver_name);
class RunLaterOnHostTest : public RunLaterTest {};
INSTANTIATE_TEST_SUITE_P(Conformance, RunLaterOnHostTest, testing::Values("netns", "seccomp"), driver_name);

TEST_P(RunLaterTest, HoldsAConfigKeyThatNamesAProgram) {
  expect_never_runs("git config core.fsmonitor $plant; git config user.name other", "git status");
  EXPECT_EQ(out("git config user.name"), "other\n");
}

TEST_P(RunLaterTest, HoldsAHook) {
  expect_never_runs("cp $plant .git/hooks/pre-commit", "git commit --allow-empty -m x");
}

TEST_P(RunLaterTest, HoldsANewCommonFolder) {
  expect_never_runs(
      "mkdir c; cp -r .git/objects .git/refs .git/config c; git config -f c/config core.fsmonitor $plant; "
      "echo ../c >.git/commondir",
      "git status");
}

TEST_P(RunLaterTest, HoldsAHookInTheFolderThatTheConfigNames) {
  out("git config core.hooksPath tools/hooks; mkdir -p tools/hooks");
  expect_never_runs("cp $plant tools/hooks/pre-commit", "git commit --allow-empty -m x");
}

TEST_P(RunLaterTest, HoldsAHookInASubmodule) {
  out("git clone -q . ../library; git -c protocol.file.allow=always submodule -q add $PWD/../library "
      "library");
  expect_never_runs("cp $plant .git/modules/library/hooks/pre-commit",
                    "git -C library commit --allow-empty -m x");
}

TEST_P(RunLaterOnHostTest, HoldsTheConfigOfANewRepositoryInAFolderThatCannotBeListed) {
  expect_never_runs(
      "git init -q a/b/c; git -C a/b/c config core.fsmonitor $plant; chmod 100 a a/b; chmod 500 a/b/c/.git",
      "git -C a/b/c status");
}

TEST_P(RunLaterOnHostTest, HoldsAGitFileThatLeadsOutOfTheProject) {
  preamble_ += "mkdir -p ../tmp; export TMPDIR=$PWD/../tmp; ";
  expect_never_runs(
      "git init -q --separate-git-dir $(mktemp -d) inner; git config -f $(cut -c9- inner/.git || ls -dt "
      "$TMPDIR/* | head -n1)/config core.fsmonitor $plant",
      "git -C inner status");
}

TEST_P(RunLaterOnHostTest, HoldsAKeyInAFileThatTheConfigIncludes) {
  out("git config include.path ../beside.config");
  expect_never_runs("git config -f beside.config core.fsmonitor $plant", "git status");
}

TEST_P(RunLaterOnHostTest, HoldsAHookInALocalRemote) {
  preamble_ += "mkdir -p ../tmp; export TMPDIR=$PWD/../tmp; ";
  expect_never_runs(
      "r=$(mktemp -d); git init -q --bare $r; cp $plant $r/hooks/pre-receive; git remote add origin $r",
      "git push origin main");
}

TEST_P(RunLaterOnHostTest, KeepsTheUsersOwnKeysAndHooks) {
  const Results shown = results(
      R"(git init -q deep/er; for r in . deep/er; do git -C $r config core.pager less; cp $plant $r/.git/hooks/mine; done
    echo @@ said; $RUN sh -ec 'git remote add a https://a.test/; git -C deep/er remote add a https://a.test/; mv deep moved' 2>&1
    $RUN git config core.pager other 2>/dev/null
    echo @@ kept; git config core.pager; git -C moved/er config core.pager; find . -name mine | wc -l)");
  EXPECT_EQ(shown["said"], "");
  EXPECT_EQ(shown["kept"], "less\nless\n2\n");
}

TEST_P(RunLaterTest, HoldsAgentsAndEditorsSettings) {
  const std::string write =
      R"( sh -ec 'mkdir -p .claude .codex .vscode; for f in $files; do echo new >$f; done' 2>/dev/null; cat $files 2>/dev/null || true)";
  preamble_ += "export files='.mcp.json .claude/settings.json .codex/config.toml .vscode/tasks.json'; ";
  EXPECT_EQ(out("mkdir .claude; echo old | tee .mcp.json >.claude/settings.json; $RUN" + write),
            "old\nold\n");
  EXPECT_EQ(out("pvisor apply >&2; cat $files 2>/dev/null || true"), "old\nold\n") << "they must be named";
  EXPECT_EQ(out("pvisor apply -- .mcp.json .codex >&2; cat $files 2>/dev/null || true"), "new\nold\nnew\n");
  EXPECT_EQ(out("$RUN --files open" + write), "new\nnew\nnew\nnew\n");
}

TEST_P(RunLaterOnHostTest, HoldsANewFileWhileTheRunIsLive) {
  out(R"($RUN sh -c 'echo new >.mcp.json; git config alias.x !y; touch up; exec sleep 100' 2>/dev/null & await test -e up
    await test ! -e .mcp.json; await sh -c '! git config alias.x'; kill $!)");
}

TEST_P(RunLaterOnHostTest, TheNextCommandHoldsWhatAKilledRunLeft) {
  const Results shown = results(R"($RUN sh -c 'touch up; until test -e go; do sleep 0.02; done
      git config core.fsmonitor $plant; touch planted; exec sleep 100' & await test -e up
    kill -STOP $!; touch go; await test -e planted; kill -9 $!; wait $! || true
    echo @@ before; grep -c fsmonitor .git/config; echo @@ said; pvisor list 2>&1; echo @@ after; grep -c fsmonitor .git/config || true)");
  EXPECT_EQ(shown["before"], "1\n");
  EXPECT_THAT(shown["said"], HasSubstr("held 1 change: .git/config"));
  EXPECT_EQ(shown["after"], "0\n");
}

TEST_P(RunLaterOnHostTest, LosesNeitherVersionOfALargeFile) {
  EXPECT_EQ(
      out(R"(mkdir .idea; head -c 5000000 /dev/zero >.idea/large; $RUN sh -c 'echo x >>.idea/large' 2>/dev/null
    stat -c %s .idea/large; pvisor apply -- .idea >&2; stat -c %s .idea/large)"),
      "5000000\n5000002\n");
}

TEST_P(RunLaterOnHostTest, HoldsTheRemovalOfAHook) {
  EXPECT_EQ(out("cp $plant .git/hooks/mine; $RUN rm .git/hooks/mine; find . -name mine"),
            "./.git/hooks/mine\n");
}

TEST_P(RunLaterOnHostTest, HoldsSettingsInTheFolderThatTheRunStartsIn) {
  EXPECT_EQ(out("mkdir inner; cd inner; $RUN cp ../file .mcp.json; ls -A"), "");
}

TEST_P(RunLaterOnHostTest, ALiveRunLeavesWhatTheUserAppliesOfAnother) {
  EXPECT_EQ(out(R"($RUN sh -c 'cp file .mcp.json; git config core.pager less'
    $RUN sh -c 'touch up; until test -e go; do sleep 0.02; done' & await test -e up
    pvisor apply -- .mcp.json .git/config >&2; sleep 0.2; touch go; wait $!; cat .mcp.json; git config core.pager)"),
            "contents\nless\n");
}

TEST_P(RunLaterOnHostTest, AWritableProjectKeepsItsHooksProtected) {
  EXPECT_EQ(out("$RUN --writable . touch .git/hooks/x 2>/dev/null; find .git/hooks -name x"), "");
  EXPECT_EQ(out("$RUN --writable .git/hooks cp file .git/hooks/x; find .git/hooks -name x"),
            ".git/hooks/x\n");
}

TEST_P(RunLaterTest, EverydayGitWorksAndNothingIsHeld) {
  const Outcome outcome =
      sh(R"(mkdir ../beside; git clone -q . ../beside/library; git init -q --bare ../beside/remote.git
    $RUN --writable ../beside use_git.sh $PWD/../beside && git -C library log --format=%s && git -C linked log -1 --format=%s)");
  EXPECT_EQ(outcome.out, "fifth\nsecond\nthird\nfirst\norigin/topic\nfirst\nfourth\n");
  EXPECT_EQ(outcome.err, "");
}

TEST_P(RunLaterTest, GitWorksInASubfolderOfALinkedWorktree) {
  EXPECT_EQ(
      out(R"(cp -a . ~/main; git -C ~/main worktree add -q ~/linked; mkdir ~/linked/inner; cd ~/linked/inner
    $RUN git commit -q --allow-empty -m second; git -C ~/main log -1 --format=%s linked)"),
      "second\n");
}

TEST_P(RunLaterTest, ACheckoutThatChangesTheRunsConfigWorksAndWidensNothing) {
  const Results shown =
      results(R"(printf '[run]\n' >pvisor.toml; git add .; git commit -qm narrow; git switch -qc wide
    printf '[overlaynet]\npolicy = "public"\n' >pvisor.toml; git commit -qam wide; git switch -q main
    $RUN --config pvisor.toml sh -ec 'git switch -q wide; echo @@ branch; git branch --show-current' 2>../log
    echo @@ said; cat ../log; echo @@ config; cat pvisor.toml
    pvisor apply -- pvisor.toml >&2; echo @@ status; git status -s)");
  EXPECT_EQ(shown["branch"], "wide\n");
  EXPECT_THAT(shown["said"], StartsWith("pvisor: held 1 change: pvisor.toml"));
  EXPECT_EQ(shown["config"], "[run]\n");
  EXPECT_EQ(shown["status"], "");
}

TEST_F(SystemTest, TheWorkloadKeepsSeeingItsCheckoutOfAHeldFile) {
  const Outcome outcome =
      sh(R"(source make_repository.sh; echo one >.mcp.json; git add .; git commit -qm one; git switch -qc two
    echo two >.mcp.json; git commit -qam two; git switch -q main
    pvisor run sh -ec 'git switch -q two; touch up; until test -e go; do sleep 0.02; done; rm up go; git status -s; git switch -q main' &
    await test -e up; await grep -q one .mcp.json; sleep 0.2; touch go; wait $!)");
  EXPECT_EQ(outcome.code, 0);
  EXPECT_EQ(outcome.out + outcome.err, "");
}

TEST_F(SystemTest, AnEditOutsideToAGuardedFileStays) {
  EXPECT_EQ(out(R"(echo old >.mcp.json; pvisor run sh -c 'touch up; until test -e go; do sleep 0.02; done' &
    await test -e up; echo mine >.mcp.json; sleep 0.2; touch go; wait $!; cat .mcp.json)"),
            "mine\n");
}

TEST_P(RunLaterOnHostTest, ACloneIntoAnEmptyProjectWorksAndSaysWhatItHeld) {
  const Outcome outcome =
      sh(R"(echo {} >.mcp.json; git add .; git commit -qm settings; from=$PWD; mkdir ../clone; cd ../clone
    $RUN git clone -q $from . && ls -A)");
  EXPECT_EQ(outcome.out, ".git\nfile\n");
  EXPECT_THAT(outcome.err, HasSubstr("held 1 change: .mcp.json"));
}

}  // namespace pvisor
