#include "fixture.hpp"

namespace pvisor {

TEST_F(SystemTest, StagingAndApplyingGivesTheSameTreeAsRunningDirectly) {
  for (int seed = 1; seed <= 25; ++seed)
    EXPECT_EQ(out(fmt::format("compare_staged_and_direct.sh {}", seed)), "same\n") << "seed " << seed;
}

TEST_F(SystemTest, ApplyingToAnotherFilesystemGivesTheSameTree) {
  as_root("mkdir -p -m 777 /run/records");
  for (int seed = 26; seed <= 30; ++seed)
    EXPECT_EQ(out(fmt::format("PVISOR_RUN_HOME=/run/records/runs compare_staged_and_direct.sh {}", seed)),
              "same\n")
        << "seed " << seed;
}

TEST_F(SystemTest, StagingInAVmGivesTheSameTree) {
  EXPECT_EQ(out("XDG_CACHE_HOME=$WORLD/cases/cache compare_staged_and_direct.sh 31 --vm"), "same\n");
}

TEST_F(SystemTest, ApplyLosesNoEditThatWasMadeOutside) {
  std::set<std::string> outcomes;
  for (int seed = 1; seed <= 25; ++seed)
    outcomes.insert(out(fmt::format("edit_outside_a_staged_run.sh {}", seed)));
  EXPECT_THAT(outcomes, ElementsAre("applied\n", "refused\n"));
}

TEST_F(SystemTest, NamesAPathThatChangedOutsideAndChangesNothingUnlessForced) {
  out("echo old | tee a >b; pvisor run --stage sh -c 'echo new | tee a >b'; echo mine >b");
  const Outcome outcome = sh("pvisor apply");
  EXPECT_EQ(outcome.code, 1);
  EXPECT_THAT(outcome.err, HasSubstr("b has changed outside"));
  EXPECT_EQ(out("cat a b"), "old\nmine\n");
  EXPECT_EQ(out("pvisor apply -- a >&2; cat a b"), "new\nmine\n");
  EXPECT_EQ(out("pvisor apply --force >&2; cat a b"), "new\nnew\n");
}

TEST_F(SystemTest, AFileThatWasRemovedOutsideDuringTheRunIsAConflict) {
  EXPECT_EQ(
      sh(R"(echo old >a; mkfifo ../go; pvisor run --stage sh -c 'echo new >>a; echo; read line' <>../go | { read; rm a; echo >../go; }
    pvisor apply)")
          .code,
      1);
}

TEST_F(SystemTest, LinksLeadApplyNowhere) {
  out(R"(mkdir ../victim folder swapped; echo safe >../victim/f; ln -s ../victim link; ln -s ../victim/f file; touch folder/f
    pvisor run --stage sh -ec 'rm link file; mkdir link; echo x | tee link/f file swapped/f; rm -r folder; ln -s ../victim folder'
    rmdir swapped; ln -s ../victim swapped)");
  EXPECT_EQ(sh("pvisor apply").code, 1);
  sh("pvisor apply -- link/f file folder; pvisor apply --force");
  EXPECT_EQ(out("cat ../victim/* link/f file; readlink folder"), "safe\nx\nx\n../victim\n");
}

TEST_F(SystemTest, ApplyDropsSetIdBitsAndSockets) {
  EXPECT_EQ(
      out(R"sh(pvisor run --stage sh -ec 'touch f; chmod 6755 f; python3 -c "import socket as s; s.socket(s.AF_UNIX).bind(\"socket\")"'
    pvisor apply >&2; stat -c '%n %a' *)sh"),
      "f 755\n");
}

TEST_F(SystemTest, RenamesAFolderInAStagedProjectAndInHome) {
  EXPECT_EQ(out(R"sh(source make_repository.sh; mkdir -p a/b ~/a/b; touch a/b/c ~/a/b/c; git add a
    pvisor run --stage sh -ec 'git mv a z; python3 -c "import os; os.chdir(\"$HOME\"); os.rename(\"a\", \"z\")"'
    pvisor apply >&2; git status -s; ls ~)sh"),
            "A  z/b/c\nz\n");
}

TEST_F(SystemTest, GitAppliesTheDiffToTheSameTree) {
  EXPECT_EQ(
      out(R"sh(seq 50 >text; echo x | tee gone mode swap >"with space"; head -c 999 /dev/urandom >binary; cp -a . ../copy
    pvisor run --stage sh -ec 'sed -i s/25/x/ text; printf end >>text; rm gone swap; chmod +x mode; ln -s text swap; touch empty
      echo y >>"with space"; head -c 9 /dev/zero >>binary; mkdir new; echo z >"new/$(printf "a\tb\303\251")"'
    pvisor diff >../patch; pvisor apply >&2; random_file_operations.py list >../applied
    cd ../copy; git apply ../patch; random_file_operations.py list | diff ../applied -)sh"),
      "");
}

TEST_F(SystemTest, ListsChangesAsTextAndAsJson) {
  out(R"sh(touch old; pvisor run --stage sh -c 'rm old; mkdir empty; touch "$(printf "a\033b")"')sh");
  EXPECT_EQ(out("pvisor diff --stat"),
            "added     a\\x1bb\nadded     empty/\nremoved   old\n2 added, 0 modified, 1 removed\n");
  EXPECT_THAT(out("pvisor diff"), HasSubstr("# empty: folder added"));
  EXPECT_EQ(Json::parse(out("pvisor diff --json -- old"))["changes"][0]["change"], "removed");
  EXPECT_THAT(sh("pvisor diff -- other").err, HasSubstr("no change to"));
}

TEST_F(SystemTest, TakesTheProjectsNewestRunThatHoldsChanges) {
  EXPECT_EQ(out(R"(pvisor run --stage touch first; pvisor run --stage touch second; pvisor run true
    (mkdir ../other; cd ../other; pvisor run --stage touch third); pvisor discard >&2; pvisor apply >&2; ls . ../other | xargs)"),
            ".: first ../other:\n");
}

TEST_F(SystemTest, AStagedHookIsAppliedOnlyByName) {
  out("source make_repository.sh; pvisor run --stage sh -c 'cp $plant .git/hooks/x; git init -q n; git -C n "
      "config alias.x !y; touch new'");
  EXPECT_EQ(out("pvisor apply -- . >&2; find . -name x -o -name new; grep -c alias -r n/.git/config || true"),
            "./new\n");
  EXPECT_EQ(out("pvisor apply -- .git/hooks >&2; find . -name x"), "./.git/hooks/x\n");
}

TEST_F(SystemTest, PruneSparesHeldChangesUnlessToldToDiscard) {
  EXPECT_THAT(sh("pvisor run touch ~/new; pvisor prune --all").err,
              HasSubstr("spared 1 run with held changes"));
  EXPECT_THAT(out("pvisor diff --stat"), HasSubstr("~/new"));
  EXPECT_EQ(out("pvisor prune --all --discard; pvisor diff --stat"), "Removed 1 of 1 runs\n");
}

TEST_F(SystemTest, HeldChangesSurviveAKill) {
  EXPECT_EQ(
      out(R"(pvisor run --stage sh -c 'echo kept >new; echo up; exec sleep 100' >../up & await test -s ../up
    kill -9 $!; wait $! || true; pvisor apply >&2; cat new)"),
      "kept\n");
}

TEST_F(SystemTest, HeldChangesSurviveAFullDisk) {
  EXPECT_EQ(
      as_root(R"(mkdir ../disk; mount -t tmpfs -o size=1m,mode=777 disk ../disk; trap 'umount ../disk' EXIT
    export PVISOR_RUN_HOME=$PWD/../disk/runs
    as_user pvisor run --stage sh -c 'echo kept >new; cat /dev/zero >filler' || true
    as_user pvisor apply -- new >&2; cat new)"),
      "kept\n");
}

TEST_F(SystemTest, AnApplyThatIsKilledIsFinishedByTheNext) {
  for (const std::string call : {"unlinkat", "mkdirat", "renameat", "fchmod"}) {
    EXPECT_EQ(out("call=" + call + R"(; mkdir $call; cd $call; random_file_operations.py 3 150
      pvisor run --stage sh -c 'random_file_operations.py 4 150; random_file_operations.py list' >../expected
      ! strace -o /dev/null -e inject=$call:signal=KILL:when=3 pvisor apply
      random_file_operations.py list | cmp -s ../expected - && echo it was not cut short
      pvisor apply >&2; random_file_operations.py list | diff ../expected -)"),
              "")
        << call;
  }
}

}  // namespace pvisor
