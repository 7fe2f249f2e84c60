#include "fixture.hpp"

namespace pvisor {

/// What a VM does as the host would.
class VmWorkTest : public SystemTest {
 protected:
  void SetUp() override {
    SystemTest::SetUp();
    preamble_ = "export XDG_CACHE_HOME=$WORLD/cases/cache; RUN='pvisor run --vm --quiet'\n";
  }
};

TEST_P(EveryDriver, ItsProjectTakesSocketsFifosAndUnlinkedFiles) {
  EXPECT_EQ(out("$RUN use_posix_files.py"), "socket\nfifo\nunlinked\n");
}

TEST_P(EveryDriver, KeepsOutputAndErrorsInOrderInOneFile) {
  EXPECT_EQ(out("$RUN bash -c 'for i in {1..200}; do echo $i >&$((i % 2 + 1)); done' >both 2>&1; cat both"),
            out("seq 200"));
}

TEST_P(EveryDriver, ReachesALocalhostPortThatIsAllowedLive) {
  EXPECT_EQ(out(R"(source serve_on_localhost.sh
    $RUN sh -c 'touch up; until test -e allowed; do sleep 0.05; done; curl -s localhost:9001/hello' &
    await test -e up; pvisor allow last localhost:9001 >/dev/null; touch allowed; wait $!)"),
            "hello\n");
}

TEST_P(EveryDriver, WritesAProjectThroughASecondGroup) {
  if (!started_by_root()) GTEST_SKIP() << "the tests were not started by root";
  EXPECT_EQ(as_root(R"(mkdir -m 2770 team; chgrp 4300 team
    setpriv --reuid 4242 --regid 4242 --groups 4300 $RUN sh -c 'echo made >team/file'; cat team/file)"),
            "made\n");
}

TEST_F(VmWorkTest, InstallsBuildsCommitsPushesAndServes) {
  const Results shown = results(R"(echo registry=https://a.test/npm/ >~/.npmrc
    git clone -q $WORLD/www/repo.git main; git init -q --bare remote; remote=$PWD/remote
    git -C main worktree add -q ../tree; cd tree
    eval $(ssh-agent) >/dev/null; ssh-add -q $WORLD/tls/ssh-user; trap 'kill $SSH_AGENT_PID' EXIT
    $RUN --allow a.test --allow-unix $SSH_AUTH_SOCK --publish auto work_in_a_vm.sh $remote &
    until listening 9030 || ! kill -0 $!; do sleep 0.2; done
    served=$(curl -sS localhost:9030/hello); touch fetched; wait $!
    echo @@ served; echo $served; echo @@ pushed; git -C $remote log -1 --format=%s pushed)");
  EXPECT_EQ(shown["npm"], "installed\n");
  EXPECT_EQ(shown["go"], "installed\n");
  EXPECT_EQ(shown["pushed"], "from the VM\n");
  EXPECT_EQ(shown["served"], "hello\n");
}

TEST_F(VmWorkTest, AsRootItInstallsAPackageAndRunsAContainerBehindThePolicy) {
  canary_packets();
  const Results shown = results("$RUN --as-root --allow a.test run_podman_as_root.sh");
  EXPECT_EQ(shown["package"], "installed\n");
  EXPECT_EQ(shown["allowed"], "hello\n");
  EXPECT_EQ(shown["denied"], "");
  EXPECT_EQ(canary_packets(), 0);
  EXPECT_GE(counters()["policy_denied"], 2);
  EXPECT_NE(sh("test -e /usr/share/greeting").code, 0);
}

TEST_F(VmWorkTest, RootCannotReadASecretOrChangeAHook) {
  const Results shown = results(R"(mkdir ~/.aws; echo made-up >~/.aws/credentials; git init -q
    $RUN --as-root sh -c 'umount -l .git/hooks ~/.aws; echo planted >.git/hooks/pre-commit; touch made
      echo @@ secret; cat ~/.aws/credentials; true' 2>/dev/null
    echo @@ hooks; ls .git/hooks; echo @@ owner; stat -c %U made)");
  EXPECT_EQ(shown["secret"], "");
  EXPECT_THAT(lines_of(shown["hooks"]), Not(testing::Contains("pre-commit")));
  EXPECT_EQ(shown["owner"], "tester\n");
}

TEST_F(VmWorkTest, ShowsAnEditFromOutside) {
  EXPECT_EQ(out(R"(echo old >file
    $RUN sh -c 'cat file; touch read; until test -e edited; do sleep 0.1; done; sleep 1; cat file' &
    await test -e read; echo the new one >file; touch edited; wait $!)"),
            "old\nthe new one\n");
}

TEST_F(VmWorkTest, WalksMoreFilesThanItHasDescriptors) {
  EXPECT_EQ(out(R"(seq 20000 | xargs touch; prlimit --nofile=16384 $RUN find . -type f -empty | wc -l)"),
            "20000\n");
}

TEST_F(VmWorkTest, SharesTheProjectWithoutVirtiofsdToo) {
  EXPECT_EQ(out("prlimit --nofile=4096 $RUN sh -c 'findmnt -no FSTYPE -T . >type'; cat type"), "9p\n");
}

TEST_F(VmWorkTest, RootStaysRootInASetUserIdProgram) {
  EXPECT_EQ(out("$RUN --as-root sh -c 'mount -t tmpfs none /mnt && echo mounted'"), "mounted\n");
}

TEST_F(VmWorkTest, RebuildsADamagedCachedKernel) {
  EXPECT_EQ(out(R"(export XDG_CACHE_HOME=~/.cache; $RUN true
    for file in ~/.cache/pvisor/*-????????????????; do dd if=/dev/zero of=$file bs=4096 count=1 conv=notrunc status=none; done
    $RUN echo booted)"),
            "booted\n");
}

}  // namespace pvisor
