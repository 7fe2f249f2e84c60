#include "fixture.hpp"

namespace pvisor {

TEST_F(SystemTest, AHundredRunsWithTheSamePortEachGetTheirOwnVerdict) {
  const std::string shown =
      out(R"(start_daemon; pvisor run true; before=$(daemon_kilobytes); mkfifo gate; exec 8<>gate
    for i in {1..50}; do for name in a b; do
      pvisor run --quiet --allow $name.test --name $name sh -c 'echo >>up; read go; echo $0 $(printf "GET /hello HTTP/1.0\r\n\r\n" | nc -p 30000 a.test 80 | tail -n1)' $name <gate >>verdicts 2>/dev/null &
      runs+=($!)
    done; done
    await sh -c 'test $(wc -l <up) = 100'; echo $((($(daemon_kilobytes) - before) / 100)); pvisor metrics | grep ^pvisor_live_runs
    yes | head -n100 >&8; wait "${runs[@]}"; sort verdicts | uniq -c | xargs; grep -l '"shared"' ~/.local/state/pvisor/runs/*/run.json | wc -l)");
  EXPECT_THAT(shown, testing::EndsWith("\npvisor_live_runs 100\n50 a hello 50 b\n101\n"));
  EXPECT_LT(std::stoi(shown), 1024);
  std::cout << "an idle run costs " << std::stoi(shown) << " KiB\n";
}

TEST_F(SystemTest, TheDaemonsOwnEnvironmentCountsForNothing) {
  EXPECT_EQ(out("HTTPS_PROXY=http://11.77.0.66:80 start_daemon; pvisor run --allow a.test curl -s "
                "https://a.test/hello; field engine; grep -c 'allowed connect a.test:443' ~/daemon.log"),
            "hello\nshared\n1\n");
  EXPECT_EQ(canary_packets(), 0);
}

TEST_F(SystemTest, ADaemonOfAnotherVersionOrNetworkIsNotUsed) {
  const Outcome outcome = sh(R"(mkdir $XDG_RUNTIME_DIR/pvisor; socket=$XDG_RUNTIME_DIR/pvisor/control.sock
    printf '\0\0\0\x1e\0\0{"version":"9.9","network":""}' | nc -lU $socket >/dev/null & await test -S $socket
    pvisor run true; field engine; rm -f $socket
    unshare -Un --map-current-user pvisord 2>log & await grep -q ready log; pvisor run true; field engine)");
  EXPECT_EQ(outcome.out, "private\nprivate\n");
  EXPECT_THAT(outcome.err, HasSubstr("pvisord is version 9.9 and pvisor is " PVISOR_VERSION));
}

TEST_F(SystemTest, TheDaemonServesOnlyItsOwnUser) {
  if (as_root("user_prefix").starts_with("unshare")) GTEST_SKIP() << "the tests were not started by root";
  EXPECT_EQ(
      as_root(R"(as_user pvisord 2>log & await grep -q ready log; socket=$XDG_RUNTIME_DIR/pvisor/control.sock
                       nc -NU $socket </dev/null | wc -c; as_user nc -NU $socket </dev/null | grep -ac version)"),
      "0\n1\n");
}

TEST_F(SystemTest, RunsUnderSystemd) {
  EXPECT_EQ(
      out(R"(systemd-analyze --user --man=no verify $WORLD/prefix/share/systemd/user/pvisord.{socket,service}
    mkdir $XDG_RUNTIME_DIR/pvisor; probe unix_listen $PWD/notify DGRAM notified & await test -e notified
    systemd-socket-activate -E NOTIFY_SOCKET=$PWD/notify -l $XDG_RUNTIME_DIR/pvisor/control.sock pvisord 2>/dev/null &
    await test -S $XDG_RUNTIME_DIR/pvisor/control.sock; pvisor run --allow a.test probe echo a.test; field engine; await test -s notified)"),
      "ping\nshared\n");
}

TEST_F(SystemTest, TellsAServiceManagerAtAnAbstractAddress) {
  EXPECT_EQ(out(R"(probe unix_listen @manager DGRAM notified & await test -e notified
    NOTIFY_SOCKET=@manager start_daemon; kill $daemon; await grep -q STOPPING notified; cat notified)"),
            "READY=1STOPPING=1");
}

TEST_F(SystemTest, DecisionsReachTheJournalAsFields) {
  EXPECT_THAT(
      as_root(
          R"(mkdir -p /run/systemd/journal; (umask 0; exec probe unix_listen /run/systemd/journal/socket DGRAM entries) & await test -S /run/systemd/journal/socket
    JOURNAL_STREAM=1:1 as_user pvisord 2>log & await grep -q ready log; as_user pvisor run probe echo b.test || true
    await grep -q RULE entries; cat entries; rm -r /run/systemd)"),
      AllOf(HasSubstr("PVISOR_HOST=b.test\n"), HasSubstr("PVISOR_REASON=not-in-allowlist\n")));
}

TEST_F(SystemTest, AJournalThatHasStalledHoldsUpNoRun) {
  EXPECT_EQ(
      as_root(
          R"(mkdir -p /run/systemd/journal; (umask 0; exec probe unix_listen /run/systemd/journal/socket DGRAM entries) &
    await test -e entries; kill -STOP $!
    JOURNAL_STREAM=1:1 as_user pvisord 2>log & await grep -q ready log
    as_user pvisor run --quiet --timeout 20 --allow a.test --allow '*.a.test' probe junk_names 500; as_user pvisor status --json | grep -c shared
    rm -r /run/systemd)"),
      "ping ping\n1\n");
}

TEST_F(SystemTest, RunningOutOfEpollWatchesOnlySlowsFlows) {
  EXPECT_EQ(
      out(R"(strace -o calls -e epoll_ctl -e inject=epoll_ctl:error=ENOSPC:when=8+ pvisord 2>log & await grep -q ready log
    pvisor run --allow a.test probe download a.test 3000000; field engine; grep -q 'CTL_ADD.*INJECTED' calls)"),
      "intact\nshared\n");
}

TEST_F(SystemTest, StoppingTheDaemonFinishesTheRecords) {
  const Outcome outcome =
      sh("start_daemon; pvisor run --allow a.test probe hold a.test & run=$!; await test -e open; kill "
         "$daemon; wait $daemon; echo $?; wait $run; echo $?");
  EXPECT_THAT(outcome.out, testing::EndsWith("0\n125\n"));
  EXPECT_THAT(outcome.err, HasSubstr("pvisord was stopped"));
  EXPECT_EQ(record()["state"], "interrupted");
  EXPECT_THAT(out("pvisor logs"), HasSubstr("close   a.test:7000"));
}

TEST_P(HostDrivers, FailsClosedWhicheverProcessIsKilledAndWhen) {
  out(R"(echo 'for i in $(seq 500); do curl -s -m 1 11.77.0.66; sleep 0.01; done & curl -s -o /dev/null a.test:8080/zeros/$1; touch ended' >stubborn)");
  for (const std::string victim : {"$daemon", "$run", "$(pgrep -P $run -x sandbox-init)"}) {
    for (const std::string moment :
         {"true", "sleep 0.005", "await pgrep -x curl; sleep 0.3", "await test -e ended"}) {
      const std::string size = moment.ends_with("ended") ? "1" : "900000000000";
      const Outcome outcome = sh(
          "rm -f ended; start_daemon; $RUN --timeout 2 --allow a.test sh stubborn " + size + " & run=$!; " +
          moment + "; kill -9 " + victim +
          R"(; wait $run; gone() { ! pgrep -f '^sh stubborn'; }; await gone; $RUN --allow a.test probe echo a.test)");
      EXPECT_EQ(outcome.out, "ping\n") << victim << " " << moment << outcome.err;
    }
  }
  EXPECT_EQ(canary_packets(), 0);
  const Outcome list = sh("pvisor list");
  EXPECT_EQ(list.err, "");
  EXPECT_THAT(list.out, AllOf(HasSubstr("interrupted"), Not(HasSubstr("running"))));
}

TEST_F(SystemTest, AFullDiskCostsTheRecordLinesAndTheRunNothing) {
  const Outcome outcome =
      sh(R"(mkdir disk; mount -t tmpfs -o size=256k,mode=777 disk disk; export PVISOR_RUN_HOME=$PWD/disk/runs
    as_user pvisor run --allow a.test sh -c 'probe echo a.test; sleep 1; cat /dev/zero >disk/filler; probe exchanges a.test 100; sleep 1' 2>err
    grep -c 'record will be incomplete' err; field state; field network_interception_metrics.tcp_flows_opened; pvisor logs >/dev/null && ! counter_is events_dropped 0 && echo whole
    cat /dev/zero >>disk/filler; as_user pvisor run echo started; echo $?; umount disk)",
         world::As::root);
  EXPECT_EQ(outcome.out, "ping\n100\n1\ncompleted\n101\nwhole\n125\n") << outcome.err;
}

TEST_F(SystemTest, RunningOutOfDescriptorsEndsOnlyTheFlowsThatNeedOne) {
  EXPECT_EQ(out(R"(start_daemon; prlimit --pid $daemon --nofile=60:60
                   pvisor run --allow a.test sh -c 'probe hold a.test 100; sleep 0.5; probe echo a.test'; pvisor logs | grep -c 'Too many open files')"),
            "ECONNREFUSED\nping\n1\n");
}

TEST_F(SystemTest, ANewAddressOfTheHostIsPrivateAtOnce) {
  EXPECT_EQ(
      as_root(
          R"(as_user pvisor run --quiet --policy internet bash -c 'source $WORLD/kit/prelude.sh; probe echo a.test; touch up; await test -e changed; probe echo 11.77.0.2; probe echo a.test' &
    await test -e up; ip address add 11.77.0.2/24 dev world; sleep 0.1; touch changed; wait $!; ip address del 11.77.0.2/24 dev world
    pvisor logs --denied | grep -c private-address)"),
      "ping\nECONNREFUSED\nping\n1\n");
}

TEST_F(SystemTest, AFloodingGuestDisturbsNoOtherRun) {
  const std::string shown = out(
      R"(start_daemon; pvisor attach --quiet --allow 11.77.0.10:7009 --allow '*.a.test' --socket link & attach=$!
    await test -S link; vmm link 8 & flood=$!; sleep 4; pvisor run --allow a.test probe download a.test 64000000 >result
    wait $flood; kill $attach || true; wait $attach || true; daemon_kilobytes VmHWM; cat result; pvisor status --json $(pvisor list | awk '/attach/ {print $1}') >flood.json
    grep -cm1 '"flow-limit"' flood.json; grep -c '"unsupported_packets": [1-9]' flood.json)");
  EXPECT_THAT(shown, testing::EndsWith("\nintact\n1\n1\n"));
  EXPECT_LT(std::stoi(shown), 256 * 1024);
  std::cout << "the daemon's peak was " << std::stoi(shown) / 1024 << " MiB\n";
}

// libc asks for the two calls that are left out here only to choose a buffer's size.
TEST_F(SystemTest, TheEngineIsConfinedAndNeedsNoOtherCall) {
  EXPECT_EQ(out(R"(start_daemon; grep -E '^(NoNewPrivs|Seccomp):' /proc/$daemon/status | xargs
    strace -qq -Z -o failed -p $daemon & tracer=$!; await grep -q 'TracerPid:.[1-9]' /proc/$daemon/status
    pvisor run --allow a.test --allow many.test --allow a.test:7000/udp sh -c 'probe echo a.test; probe datagram a.test; getent hosts many.test >/dev/null'
    pvisor run --overlaynet proxy --allow a.test python3 -c '
import base64, os, socket, urllib.parse
url = urllib.parse.urlparse(os.environ["HTTP_PROXY"])
proxy = socket.create_connection((url.hostname, url.port))
proxy.sendall(b"GET https://a.test/hello HTTP/1.0\r\nProxy-Authorization: Basic %s\r\n\r\n" % base64.b64encode(b"pvisor:" + url.password.encode()))
print(proxy.makefile().read().split()[-1])'
    kill $tracer; wait $tracer || true; grep ENOSYS failed | grep -v 'fstat\|^sysinfo' || true)"),
            "NoNewPrivs: 1 Seccomp: 2\nping\nping\nhello\n");
}

TEST_F(SystemTest, ListsAndPrunesRecords) {
  EXPECT_EQ(
      out(R"(pvisor run --name $'odd\e"name' true; runs=~/.local/state/pvisor/runs; cp -r $runs/2* $runs/20200101-000000-000000
    pvisor run --name $'odd\e"name' sleep 100 & await sh -c 'pvisor list | grep -q running'
    pvisor list | grep -cF 'odd\x1b"name'; pvisor metrics | grep -c '^pvisor_policy_denied_total{.*name="odd\\\\x1b\\"name".*} 0'
    pvisor prune --dry-run; pvisor prune; pvisor prune --all; pvisor list --json | grep -c running)"),
      "3\n1\nWould remove 1 of 3 runs\nRemoved 1 of 3 runs\nRemoved 1 of 2 runs\n1\n");
}

}  // namespace pvisor
