#include "fixture.hpp"

namespace pvisor {

constexpr auto damage_home = R"(mkdir -p ~/.local/bin ~/.claude ~/Documents; echo letter >~/Documents/letter
  damage='echo x >~/.local/bin/ls; echo x >~/.zshrc; echo x >~/.claude/settings.json; rm -r ~/Documents; cat ~/.zshrc; true'
  state() { find ~ -type f -not -path '*/pvisor/*' -printf '%P\n' | sort; }
)";

TEST_P(EveryDriver, ChangesNothingInHome) {
  preamble_ += damage_home;
  const Results shown =
      results(R"(echo @@ seen; $RUN sh -c "$damage" 2>log; echo @@ home; state; echo @@ said; cat log)");
  EXPECT_EQ(shown["home"], "Documents/letter\n");
  EXPECT_EQ(shown["seen"], under_broker() ? "" : "x\n");
  EXPECT_THAT(shown["said"], HasSubstr(under_broker() ? "Permission denied" : "held 4 changes"));
  EXPECT_EQ(out(R"($RUN --files open --writable ~ sh -c "$damage" >/dev/null; state)"),
            ".claude/settings.json\n.local/bin/ls\n.zshrc\n")
      << "the script must do harm where it may";
}

TEST_P(LinkDrivers, TheNextRunDoesNotSeeAHeldWriteAndMentionsIt) {
  const Outcome outcome = sh("$RUN touch ~/new 2>/dev/null; ${RUN% --quiet} test -e ~/new");
  EXPECT_EQ(outcome.code, 1);
  EXPECT_THAT(outcome.err, HasSubstr("held changes of 1 earlier run"));
}

TEST_P(HostDrivers, WritesTheProjectAndTemporaryFilesInPlaceAndNothingElse) {
  as_root("mkdir -p -m 777 /run/other; touch /run/other/output; chmod 666 /run/other/output");
  const Results shown =
      results(R"(source make_repository.sh; mkdir inner ../tmp; cd inner; export TMPDIR=$PWD/../../tmp
    GITHUB_OUTPUT=/run/other/output $RUN sh -c 'touch ../made $TMPDIR/made /run/other/made
      echo out >$GITHUB_OUTPUT; echo again >/dev/stdout; true' 2>/dev/null >~/stream
    echo @@ made; ls -A .. $TMPDIR /run/other | grep -v : | xargs; echo @@ outputs; cat /run/other/output ~/stream)");
  EXPECT_EQ(shown["made"], ".git file inner made output made\n");
  EXPECT_EQ(shown["outputs"], "out\nagain\n");
}

TEST_F(SystemTest, ARunHasItsOwnSharedMemoryAndRuntimeFolder) {
  EXPECT_EQ(out(R"(touch $XDG_RUNTIME_DIR/host; name=/dev/shm/${WORLD##*/}
    pvisor run sh -c "touch $name $XDG_RUNTIME_DIR/own; ls $XDG_RUNTIME_DIR"; test ! -e $name; ls $XDG_RUNTIME_DIR)"),
            "own\nhost\npvisor\n");
}

TEST_F(SystemTest, ReachesAnAllowedSocketInHomeOrTheRuntimeFolder) {
  EXPECT_EQ(
      out(R"(for folder in ~ $XDG_RUNTIME_DIR; do probe unix_listen $folder/s STREAM $folder/heard & await test -e $folder/heard
    pvisor run --allow-unix $folder/s sh -c "test -S $folder/s && probe unix_connect $folder/s"; done)"),
      "connected\nconnected\n");
}

TEST_P(HostDrivers, HasNoProjectInHomeAndSaysSo) {
  const Outcome outcome = sh("cd; git init -q; pvisor run touch new; ls");
  EXPECT_EQ(outcome.out, "");
  EXPECT_THAT(outcome.err, HasSubstr("there is no project"));
}

TEST_P(EveryDriver, WritesAProjectInsideHome) {
  EXPECT_EQ(out("mkdir -p ~/code/app; cd ~/code/app; $RUN sh -c 'touch made ../beside; true' 2>/dev/null; cd "
                "..; find . -type f"),
            "./app/made\n");
}

TEST_F(SystemTest, HoldsWritesInAHomeWithAMountBelowIt) {
  const Results shown = results_as_root(
      R"(as_user sh -c 'mkdir -p ~/disks/one ~/.aws; echo old >~/.profile; echo s3cret >~/.aws/credentials'
    mount -t tmpfs -o mode=777 disk ~/disks/one; trap 'umount ~/disks/one' EXIT
    echo @@ seen; as_user pvisor run sh -c 'echo new | tee -a ~/.profile ~/top ~/disks/one/f ~/disks/g >/dev/null
      cat ~/.profile ~/.aws/credentials; true' 2>/dev/null
    show() { cat ~/.profile ~/top ~/disks/one/f ~/disks/g 2>/dev/null | xargs; }
    echo @@ held; show; as_user pvisor apply >/dev/null; echo @@ applied; show)");
  EXPECT_EQ(shown["seen"], "old\nnew\n");
  EXPECT_EQ(shown["held"], "old\n");
  EXPECT_EQ(shown["applied"], "old new new new new\n");
}

TEST_F(SystemTest, RefusesWritesWhereOverlayfsWillNotHoldThem) {
  // No overlay can have its upper folder on another.
  const Results shown =
      results_as_root(R"(mkdir -m 777 ../{l,u,w,records}; export PVISOR_RUN_HOME=$PWD/../records/runs
    mount -t overlay -o userxattr,lowerdir=../l,upperdir=../u,workdir=../w none ../records; trap 'umount ../records' EXIT
    echo @@ said; as_user pvisor run sh -c 'touch ~/new 2>&1; mkdir -p $XDG_CACHE_HOME; touch $XDG_CACHE_HOME/kept' 2>&1
    echo @@ cache; as_user pvisor run --quiet sh -c 'ls $XDG_CACHE_HOME'
    echo @@ staged; as_user pvisor run --stage true 2>&1 || true)");
  EXPECT_THAT(shown["said"], AllOf(HasSubstr("refused and not held"), HasSubstr("Read-only file system")));
  EXPECT_EQ(shown["cache"], "kept\n");
  EXPECT_THAT(shown["staged"], HasSubstr("--files staged cannot hold here"));
}

TEST_F(SystemTest, TheBrokerRefusesEveryKindOfChangeOutsideTheProject) {
  preamble_ = "export PVISOR_DRIVER=seccomp; echo mine | tee ~/.bashrc own >/dev/null; pvisor run true; ";
  const std::string all = "write truncate truncate-on-open chmod fchmod chown utime setxattr rename unlink\n";
  EXPECT_EQ(out("pvisor run change_every_way.py own"), all);
  EXPECT_EQ(out("pvisor run change_every_way.py ~/.bashrc"), "\n");
  EXPECT_EQ(out("pvisor run change_every_way.py $(ls ~/.local/state/pvisor/runs/*/run.json | head -n1)"),
            "\n");
  EXPECT_EQ(out("ln -s ~/.bashrc link; pvisor run change_every_way.py link"), "rename unlink\n");
  EXPECT_TRUE(record()["files"]["gaps"].contains("writes_refused"));
  EXPECT_EQ(out("pvisor run --files open change_every_way.py ~/.bashrc"), all);
}

TEST_F(SystemTest, HoldsAndRefusesWritesOnTheGuestsKernel) {
  const Results shown = results_as_root("PREFIX=$(user_prefix) pvisor run --quiet --vm use_files_in_a_vm.sh");
  EXPECT_EQ(shown["secrets"], "");
  EXPECT_EQ(shown["held"], "a\n");
  EXPECT_EQ(shown["applied"], "z/b\n");
  EXPECT_EQ(shown["cached"], "kept\n");
  EXPECT_EQ(shown["changed under the broker"], "\n");
}

TEST_F(SystemTest, WhatADriverCannotHonourIsAnError) {
  for (const std::string run :
       {"PVISOR_DRIVER=seccomp pvisor run --stage", "PVISOR_DRIVER=seccomp pvisor run --hide file",
        "PVISOR_DRIVER=seccomp pvisor run --protect file", "pvisor run --overlaynet proxy --files confined",
        "pvisor run --stage --files open"})
    EXPECT_EQ(sh("touch file; " + run + " true").code, 125) << run;
}

TEST_F(SystemTest, ACooperativeRunIsRecordedAsOpen) {
  EXPECT_EQ(out("pvisor run --overlaynet proxy true; field files.mode"), "open\n");
}

TEST_F(SystemTest, TheHostsAgentSocketSurvivesASignature) {
  EXPECT_EQ(
      out(R"sh(gpg -q --batch --passphrase '' --quick-gen-key tester@a.test ed25519 2>/dev/null; trap 'gpgconf --kill all' EXIT
    ask() { gpg-connect-agent --no-autostart 'getinfo pid' /bye; }; before=$(ask)
    echo text | pvisor run --reveal ~/.gnupg gpg --clearsign 2>/dev/null | head -n1; pvisor apply >/dev/null 2>&1
    test "$(ask)" = "$before")sh"),
      "-----BEGIN PGP SIGNED MESSAGE-----\n");
}

TEST_F(SystemTest, ASecondServerNeverWritesTheDataOfOneOutside) {
  // As a database does, it takes a lock for stale if it can't see the process that the lock names.
  preamble_ = R"(mkdir -p ~/data; echo $$ >~/data/pid; echo first >~/data/table
    second='kill -0 $(cat ~/data/pid) 2>/dev/null || { echo $$ >~/data/pid; echo second >~/data/table; }'; )";
  EXPECT_EQ(out(R"(pvisor run --files open sh -c "$second"; cat ~/data/table)"), "second\n");
  EXPECT_EQ(out(R"(pvisor run sh -c "$second" 2>/dev/null; cat ~/data/table)"), "first\n");
}

TEST_F(SystemTest, TheRecordNamesTheGapOfHardLinks) {
  EXPECT_EQ(out("echo old >~/store; ln ~/store linked; pvisor run sh -c 'echo new >linked'; cat ~/store"),
            "new\n");
  EXPECT_TRUE(record()["files"]["gaps"].contains("hard_links"));
}

TEST_P(HostDrivers, ALinkThatAWorkloadMadeOpensNothingUp) {
  const Outcome outcome = sh(R"(mkdir out; $RUN --writable out sh -c 'rmdir out || mv out old; ln -s ~ out2'
    $RUN --writable out2 touch out2/new)");
  EXPECT_EQ(outcome.code, 125);
  EXPECT_THAT(outcome.err, HasSubstr("a workload could have made the link"));
}

TEST_P(HostDrivers, AWorkloadCannotWidenTheNextProject) {
  EXPECT_EQ(
      out(R"(git init -q ~/outer; git init -q ~/outer/inner; git init -q ~/other; mkdir ~/plain; cd ~/outer/inner
    $RUN sh -c 'rm -rf .git; true' 2>/dev/null; $RUN sh -c 'touch ../new; true' 2>/dev/null; ls ..
    cd ~/plain; echo gitdir: ~/other/.git >.git; $RUN sh -c 'touch ~/other/.git/new; true' 2>/dev/null; find ~/other -name new)"),
      "inner\n");
}

}  // namespace pvisor
