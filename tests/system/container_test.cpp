#include "fixture.hpp"

namespace pvisor {

/// Podman as root, with busybox both as the image localhost/tools and as the folder ../root.
class ContainerTest : public SystemTest {
 protected:
  void SetUp() override {
    SystemTest::SetUp();
    if (!started_by_root()) GTEST_SKIP() << "the tests were not started by root";
    preamble_ =
        "export CONTAINERS_CONF=$HOME/containers.conf CONTAINERS_STORAGE_CONF=$HOME/storage.conf "
        "PODMAN_IGNORE_CGROUPSV1_WARNING=1\n";
    as_root("set_up_podman.sh");
  }

  void expect_runs_behind_the_policy(const std::string& root) {
    const std::string run =
        "echo in | SECRET=1 KEPT=2 pvisor run --quiet --executor container --pass-env KEPT ";
    const Outcome outcome = sh(run + root + R"( --allow a.test sh -c '
      echo @@ standard input; cat; echo SECRET=$SECRET KEPT=$KEPT >made
      echo @@ allowed; wget -qO- a.test/hello
      echo @@ denied; wget -qO- canary.test; wget -qO- 11.77.0.66; exit 7'
      code=$?; echo @@ containers left; podman ps -aq; exit $code)",
                               world::As::root);
    const Results shown(outcome);
    EXPECT_EQ(shown["standard input"], "in\n");
    EXPECT_EQ(shown["allowed"], "hello\n");
    EXPECT_EQ(shown["denied"], "");
    EXPECT_EQ(shown["containers left"], "");
    EXPECT_EQ(outcome.code, 7);
    EXPECT_EQ(as_root("cat made"), "SECRET= KEPT=2\n");
    EXPECT_EQ(as_root("ls ../root"), "bin\n");
    EXPECT_EQ(as_root("field network_interception_metrics.policy_denied"), "2\n");
    EXPECT_EQ(canary_packets(), 0);
  }
};

TEST_F(ContainerTest, DoctorGivesPodmansVersionAndNotItsWarnings) {
  as_root(
      R"(printf '#!/bin/sh\necho a warning >&2; exec /usr/bin/podman "$@"' >~/podman; chmod +x ~/podman)");
  EXPECT_THAT(as_root("PATH=~:$PATH pvisor doctor"), ContainsRegex("container +ok +Podman [0-9]"));
}

TEST_F(ContainerTest, RunsAnImageBehindThePolicy) {
  expect_runs_behind_the_policy("--image localhost/tools");
}

TEST_F(ContainerTest, RunsARootfsBehindThePolicy) { expect_runs_behind_the_policy("--rootfs ../root"); }

TEST_F(ContainerTest, UsesATokenThatItDoesNotHold) {
  const Results shown = results_as_root(R"sh(source api_token.sh
    cp -L --parents /usr/bin/curl $(ldd /usr/bin/curl | grep -o '/[^ ]*') ../root
    mkdir -p ../root/etc/ssl/certs; touch ../root/etc/ssl/certs/ca-certificates.crt
    pvisor run --executor container --rootfs ../root --secret TOKEN@a.test sh -c '
      echo @@ reply; /usr/bin/curl -sS -H "Authorization: Bearer $TOKEN" https://a.test/api/check
      echo @@ no variables; busybox env -i /usr/bin/curl -sS https://a.test/hello
      echo @@ variables; busybox env'
    echo @@ bundle afterwards; cat ../root/etc/ssl/certs/ca-certificates.crt)sh");
  EXPECT_EQ(shown["no variables"], "hello\n");
  EXPECT_EQ(shown["bundle afterwards"], "");
  EXPECT_EQ(shown["reply"], "valid\n");
  EXPECT_THAT(shown["variables"], Not(HasSubstr("madeUp")));
}

TEST_F(ContainerTest, PublishesAPort) {
  for (const std::string ports : {"9041:9040", "auto"}) {
    EXPECT_EQ(as_root("ports=" + ports + R"(; echo inside >hello; rm -f fetched; port=${ports%:*}
      pvisor run --executor container --rootfs ../root --publish $ports sh -c '
        busybox httpd -p 127.0.0.1:9040; until test -e fetched; do busybox sleep 0.1; done' &
      url=localhost:${port/auto/9040}/hello; await curl -sf $url; curl -s $url; touch fetched; wait $!)"),
              "inside\n");
  }
}

TEST_F(ContainerTest, ExitsWith127ForACommandThatIsNotInTheImage) {
  EXPECT_EQ(sh("pvisor run --executor container --image localhost/tools nothing", world::As::root).code, 127);
}

TEST_F(ContainerTest, RunsUnderTheProxyAndKeepsOurStateOutOfReach) {
  const Results shown = results_as_root(R"(cd ~; touch .bashrc
    pvisor run --executor container --image localhost/tools --overlaynet proxy --allow a.test sh -c '
      echo @@ fetched; wget -qO- a.test/hello
      echo @@ records; ls .local/state/pvisor/runs
      echo @@ .bashrc; touch .bashrc 2>/dev/null || echo protected')");
  EXPECT_EQ(shown["fetched"], "hello\n");
  EXPECT_EQ(shown["records"], "");
  EXPECT_EQ(shown[".bashrc"], "protected\n");
  EXPECT_EQ(as_root("field network_interception.strength"), "cooperative\n");
}

TEST_F(ContainerTest, FailsWhenItsOutputCannotBeWritten) {
  const Outcome outcome = sh(
      "pvisor run --executor container --image localhost/tools sh -c 'echo hi' >/dev/full", world::As::root);
  EXPECT_NE(outcome.code, 0);
  EXPECT_THAT(lowercase(outcome.err), HasSubstr("no space left on device"));
}

TEST_F(ContainerTest, CoversTheHostsSocketsInASharedFolder) {
  EXPECT_EQ(as_root(R"(probe unix_listen host.sock STREAM heard & await test -e heard
    pvisor run --executor container --image localhost/tools sh -c 'test -S host.sock || echo covered')"),
            "covered\n");
}

TEST_F(ContainerTest, GivesPathsTheSameMeaningAsTheHost) {
  preamble_ += R"(mkdir -p p/d/out; cd p; echo s3cret >d/key; echo old >d/out/old
    try='cat d/key d/out/old; for f in new d/new d/out/new; do echo x >$f && echo $f; done 2>/dev/null; true'; )";
  for (const std::string flags : {"--protect ..", "--protect .. --files open", "--hide d --writable d/out"}) {
    const std::string run = "pvisor run --quiet " + flags;
    EXPECT_EQ(as_root(run + R"( --executor container --image localhost/tools sh -c "$try")"),
              as_root(run + R"( sh -c "$try")"))
        << flags;
  }
  EXPECT_EQ(as_root(R"(pvisor run --hide d --writable d/out sh -c "$try")"), "old\nnew\nd/out/new\n");
}

TEST_F(ContainerTest, HoldsWhatRunsLaterAndNeverGetsHome) {
  const Results shown =
      results_as_root(R"(git init -q; run='pvisor run --quiet --executor container --image localhost/tools'
    $run sh -c 'echo "[core] pager = x" >>.git/config; echo x >.mcp.json; echo x >.git/hooks/x; true'
    echo @@ planted; grep pager .git/config || find . -name x -o -name .mcp.json
    cd; touch letter; echo @@ home; $run sh -c "ls $HOME; true")");
  EXPECT_EQ(shown["planted"], "");
  EXPECT_EQ(shown["home"], "");
}

TEST_F(ContainerTest, IsRemovedWhenPvisorIsKilled) {
  as_root(R"sh(pvisor run --executor container --image localhost/tools sh -c 'touch up; sleep 100' &
    await test -e up; kill -9 $!
    container_is_removed() { test -z "$(podman ps -aq)"; }; await container_is_removed)sh");
  EXPECT_EQ(as_root("field state"), "interrupted\n");
}

TEST_F(ContainerTest, AttachesToOneStartedByHand) {
  EXPECT_THAT(lines_of(as_root("source attach_to_a_container.sh")),
              ElementsAre("hello", HasSubstr("refused")));
  EXPECT_EQ(canary_packets(), 0);
}

}  // namespace pvisor
