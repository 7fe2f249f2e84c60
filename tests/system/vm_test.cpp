#include "fixture.hpp"
#include "pvisor/processor/processor.hpp"

namespace pvisor {

TEST_F(SystemTest, VmSeesTheHostsRootReadOnlyAndNoneOfOurState) {
  const Outcome outcome = sh(R"(mkdir ../beside; pvisor run --vm --writable ../beside show_vm_files.sh
    echo @@ working folder; ls; echo @@ writable folder; ls ../beside; echo @@ other folder; ls ../lost)");
  const Results shown(outcome);
  EXPECT_THAT(shown["writing to /etc"], HasLines(1, HasSubstr("Read-only")));
  EXPECT_EQ(shown["records and /run"], "");
  EXPECT_EQ(shown["kernel"], out("ls $WORLD/prefix/lib/pvisor/kernel/lib/modules"));
  EXPECT_EQ(shown["working folder"], "made\n");
  EXPECT_EQ(shown["writable folder"], "too\n");
  EXPECT_EQ(shown["other folder"], "");
  const bool emulated = record()["network_interception"]["accelerator"] == "tcg";
  EXPECT_EQ(outcome.err.find("emulation") != std::string::npos, emulated)
      << "it must warn of emulation exactly when it emulates";
}

TEST_F(SystemTest, VmBootsARootfsAndLeavesItUnchanged) {
  const Results shown = results(R"(mkdir -p ../root/bin; cp /bin/busybox ../root/bin/
    pvisor run --vm --rootfs ../root --memory 256M --cpu 2 --allow a.test /bin/busybox sh -c '
      echo @@ fetched; wget -qO- a.test/hello; echo @@ processors; nproc')");
  EXPECT_EQ(shown["fetched"], "hello\n");
  EXPECT_EQ(shown["processors"], "2\n");
  EXPECT_EQ(out("ls ../root"), "bin\n");
}

/// The least that a VM can do, which is all that there is time for where the host itself is emulated.
TEST_F(SystemTest, VmFetchesOneAllowedUrl) {
  const std::string fetched = out(R"(mkdir ../root; cp /bin/busybox ../root/
    pvisor run --quiet --vm --rootfs ../root --memory 256M --allow a.test /busybox wget -qO- a.test/hello)");
  EXPECT_EQ(fetched, "hello\n");
}

TEST_F(SystemTest, VmsKernelIsNotUnpackedByAProgramInTheProject) {
  const std::string files = out(R"(printf '#!/bin/sh\ntouch planted-ran\n' >xz; chmod +x xz
    PATH=$PWD:$PATH pvisor doctor >&2; ls)");
  EXPECT_EQ(files, "xz\n");
}

TEST_F(SystemTest, VmRunsInTheBackgroundOfATerminal) {
  EXPECT_THAT(out("terminal 'pvisor run --vm sleep 0.5 >log & wait $!; echo code $?' '?code 0'"),
              Not(HasSubstr("Stopped")));
}

TEST_F(SystemTest, VmThatIsKilledFailsTheRunAndSaysWhy) {
  const Outcome outcome = sh(R"(pvisor run --vm sh -c 'touch up; sleep 100' &
    await test -e up; kill -9 $(pgrep -n qemu); wait $!)");
  EXPECT_EQ(outcome.code, 125);
  EXPECT_THAT(record()["error"], HasSubstr("the VM stopped"));
}

TEST_F(SystemTest, VmNamesThePackageThatIsMissing) {
  const Outcome outcome = sh("PATH=$WORLD/prefix/bin pvisor run --vm true");
  EXPECT_EQ(outcome.code, 125);
  EXPECT_THAT(outcome.err, HasSubstr(fmt::format("install the package {}", processor::qemu_package)));
}

TEST_F(SystemTest, RunsNoQemuOrPodmanThatAWorkloadLeftOnThePath) {
  const Outcome outcome = sh(fmt::format(R"(mkdir -p .venv/bin
    for name in {} podman; do printf '#!/bin/sh\ntouch %s/ran\n' $PWD >.venv/bin/$name; done; chmod +x .venv/bin/*
    for executor in --vm '--executor container --image none'; do PATH=$PWD/.venv/bin:$WORLD/prefix/bin pvisor run $executor true; done; ls)",
                                         processor::qemu));
  EXPECT_EQ(outcome.out, "");
  EXPECT_THAT(outcome.err, HasSubstr("a VM needs QEMU"));
  EXPECT_THAT(outcome.err, HasSubstr("a container run needs Podman"));
}

TEST_F(SystemTest, LosesNothingWhileTheVmmIsStopped) {
  const Results shown = results("source stop_the_vmm_in_a_download.sh");
  EXPECT_EQ(shown["state"], "running\n");
  EXPECT_LT(std::stoi(shown["daemon KiB"]), 16000);
  EXPECT_EQ(shown["download"], "intact\n");
}

}  // namespace pvisor
