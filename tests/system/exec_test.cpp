#include "fixture.hpp"

namespace pvisor {
namespace {

/// Starts a run named `job`, which lasts until descriptor 5 is closed.
std::string live_run(const std::string& flags) {
  return "exec 5> >($RUN --name job " + flags + " sh -c 'touch ready; cat'); job=$!\n" +
         "trap 'exec 5>&-; wait $job' EXIT; await test -e ready\n";
}

}  // namespace

TEST_P(EveryDriver, ExecHasTheRunsPolicyFilesAndLoopback) {
  const Results shown = results("source make_secrets.sh\n" + live_run("--allow a.test --env ONE=1") + R"sh(
    echo @@ allowed; pvisor exec probe echo a.test
    echo @@ denied; pvisor exec job -- probe echo b.test || true
    echo @@ secrets; pvisor exec sh -c 'cat ~/.aws/credentials; env; true'
    pvisor exec sh -c 'echo kept >/tmp/note; python3 -m http.server --bind 127.0.0.1 -d /tmp 4571 >/dev/null 2>&1 &'
    await pvisor exec nc -z 127.0.0.1 4571
    echo @@ loopback; pvisor exec job curl -s 127.0.0.1:4571/note)sh");
  EXPECT_EQ(shown["allowed"], "ping\n");
  EXPECT_EQ(shown["denied"], "unknown\n");
  EXPECT_THAT(shown["secrets"], AllOf(HasSubstr("ONE=1"), Not(HasSubstr("s3cret"))));
  EXPECT_EQ(shown["loopback"], "kept\n");
}

TEST_P(EveryDriver, ExecCarriesStreamsAndTheExitCode) {
  const Results shown = results(live_run("") + R"sh(head -c 3000000 /dev/urandom >sent; mkdir below
    pvisor exec cat <sent >received; cmp sent received
    echo @@ error; pvisor exec sh -c 'echo wrong >&2; exit 7' 2>&1 >/dev/null || echo $?
    echo @@ missing; pvisor exec no-such-program || echo $?
    echo @@ folder; (cd below; pvisor exec pwd)
    echo @@ at once; for n in 1 2 3 4; do pvisor exec echo same & done | cat
    echo @@ stopped; timeout 1 pvisor exec sleep 60 || echo $?
    await pvisor exec sh -c '! pgrep -xf "sleep 60"')sh");
  EXPECT_EQ(shown["error"], "wrong\n7\n");
  EXPECT_EQ(shown["missing"], "127\n");
  EXPECT_THAT(shown["folder"], EndsWith("/below\n"));
  EXPECT_EQ(shown["at once"], "same\nsame\nsame\nsame\n");
  EXPECT_EQ(shown["stopped"], "124\n");
}

TEST_P(EveryDriver, ExecGivesATerminalAndPassesCtrlC) {
  EXPECT_THAT(
      out(live_run("") + R"sh(terminal 'pvisor exec sh -c "test -t 0 && echo is-\$((1+1)); exec sleep 60"' \
    '?is-2' '!\x03' '?prompt> ' '!echo code=$?\n' '?code=1')sh"
                         " '?prompt> '"),
      HasSubstr("code=130"));
}

TEST_P(HostDrivers, ExecEndsWithItsRun) {
  EXPECT_THAT(out(live_run("") + R"(pvisor exec sh -c 'touch begun; sleep 60' 5>&- & await test -e begun
    exec 5>&-; wait $! || echo $?)"),
              MatchesRegex("1[234][0-9]\n"));
}

TEST_F(SystemTest, ExecSaysThatNoRunIsLive) {
  EXPECT_THAT(sh("pvisor run true; pvisor exec true").err, HasSubstr("live"));
}

}  // namespace pvisor
