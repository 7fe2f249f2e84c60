#include "fixture.hpp"

namespace pvisor {

TEST_P(HostDrivers, CarriesThreeThousandDownloadsFromALowDescriptorLimit) {
  EXPECT_EQ(out("ulimit -Sn 1024; $RUN --allow a.test probe parallel_downloads a.test 3000"), "3000\n");
  EXPECT_EQ(counters()["peak_tcp_flows"], 3000);
}

TEST_P(HostDrivers, LeaksNothingOverTenThousandHalfCloses) {
  EXPECT_EQ(out(R"(start_daemon
    $RUN --allow a.test bash -c 'source $WORLD/kit/prelude.sh; probe echo a.test; touch warm; await test -e go; probe exchanges a.test 10000; touch done; sleep 100' &
    await test -e warm; await counter_is active_tcp_flows 0; sleep 2; before=$(daemon_descriptors); touch go
    await test -e done; await counter_is active_tcp_flows 0
    no_more() { (($(daemon_descriptors) <= before)); }; await no_more)"),
            "ping\n10000\n");
}

TEST_P(HostDrivers, ServesAHealthyConnectWhileOthersAreStuck) {
  EXPECT_EQ(out("$RUN --allow a.test --allow silent.test --allow '*.slow.test' probe healthy_among_stuck"),
            "ping 500\n");
}

TEST_P(EveryDriver, LosesNoByteAtEitherEnd) {
  const std::string largest = in_vm() ? "8000000" : "64000000";
  const std::string shown = out("$RUN --allow a.test sh -c 'for size in 0 1 65481 " + largest +
                                R"(; do probe download a.test $size 0.002; done
                                 probe read_reset a.test; probe upload_and_exit a.test upload 8000000 >sent'
                                 await cmp sent $WORLD/log/upload)");
  EXPECT_EQ(shown, "intact\nintact\nintact\nintact\npartial\nECONNRESET\n");
}

TEST_P(LinkDrivers, FinishesAtEveryMtuAndReceiveBuffer) {
  for (const std::string mtu : {"1280", "1500", "65520"}) {
    EXPECT_EQ(out("$RUN --mtu " + mtu +
                  " --allow a.test sh -c 'probe download a.test 2000000 0 4096; probe download a.test "
                  "2000000; probe upload_and_exit a.test mtu 2000000 >sent'\n"
                  "await cmp sent $WORLD/log/mtu"),
              "intact\nintact\n")
        << mtu;
  }
}

TEST_F(SystemTest, AnIdleFlowCostsNoProcessorAndHasKeepalive) {
  EXPECT_EQ(out(R"(start_daemon; pvisor run --allow a.test probe hold a.test 100 & await test -e open; sleep 1
                   switches() { grep ctxt /proc/$daemon/status; }; before=$(switches); sleep 2; [[ $(switches) == "$before" ]] && echo asleep
                   ss -Htno 'dport = 7000' | grep -c keepalive)"),
            "asleep\n100\n");
}

TEST_P(EveryDriver, ShowsDeniedAndClosedPortsAsClosed) {
  EXPECT_EQ(
      out(R"($RUN --allow a.test:9 --allow a.test:7000 sh -c 'for port in 7000 9 80; do nc -zv -w 20 a.test $port 2>&1 | grep -o "succeeded\|refused"; done; probe peer a.test')"),
      "succeeded\nrefused\nrefused\nTrue\n");
  EXPECT_EQ(counters()["failures"], 1);
  EXPECT_EQ(counters()["policy_denied"], 1);
}

TEST_F(SystemTest, SurvivesChurnOverAHundredSourcePorts) {
  const Outcome outcome = sh("pvisor run --allow a.test probe churn a.test 100000 100");
  EXPECT_EQ(outcome.out, "100000\n");
  std::cout << outcome.err;
}

TEST_P(HostDrivers, ConnectsExactlyOnceUnderSignals) {
  EXPECT_EQ(out("$RUN --allow a.test musl-probe signals a.test; $RUN --allow a.test musl-probe signals "
                "a.test restart; wc -l <$WORLD/log/tally"),
            "5000\n5000\n10000\n");
}

TEST_P(HostDrivers, LetsASignalEndABlockedConnect) {
  EXPECT_EQ(out(R"($RUN --allow silent.test python3 -c '
import signal, socket, sys
signal.signal(signal.SIGALRM, lambda *_: sys.exit(print("woken")))
signal.alarm(1)
socket.create_connection(("silent.test", 80))')"),
            "woken\n");
}

TEST_F(SystemTest, TriesEveryAddressOfANameInEveryOrder) {
  std::array addresses{"11.77.0.10", "11.77.0.12", "11.77.0.13"};
  const auto by_text = [](std::string_view a, std::string_view b) { return a < b; };
  do {
    as_root("cp $WORLD/hosts /etc/hosts; printf '%s three.test\\n' " + join(addresses, " ") +
            " >>/etc/hosts");
    EXPECT_EQ(out("pvisor run --allow three.test curl -s --max-time 2 three.test/hello"), "hello\n");
  } while (std::next_permutation(addresses.begin(), addresses.end(), by_text));
}

TEST_F(SystemTest, LosesNothingWhileTheVmmIsStopped) {
  EXPECT_EQ(
      out(R"(start_daemon; pvisor run --vm --allow a.test sh -c 'touch up; probe download a.test 48000000' & run=$!
                   await test -e up; flowing() { ! counter_is bytes_host_to_guest 0; }; await flowing
                   qemu=$(pgrep -n qemu); kill -STOP $qemu; sleep 5; field state; (($(daemon_kilobytes) < 16000)) && echo bounded
                   kill -CONT $qemu; wait $run)"),
      "running\nbounded\nintact\n");
}

TEST_F(SystemTest, GivesUpOnAnUpstreamThatTakesNothingAfterTheExit) {
  const Outcome outcome =
      sh("pvisor run --allow a.test bash -c 'timeout 1 cat /dev/zero >/dev/tcp/a.test/7006; true'");
  EXPECT_THAT(outcome.err, HasSubstr("1 flows were reset before their upstream had taken all"));
  EXPECT_EQ(counters()["undelivered_flows"], 1);
  EXPECT_THAT(out("pvisor logs"), HasSubstr("no progress for 30 s"));
}

TEST_P(LinkDrivers, CarriesUdpOnlyByRule) {
  EXPECT_EQ(sh("$RUN --allow a.test:7000/udp --allow b.test sh -c 'probe datagram a.test; probe datagram "
               "b.test; probe echo a.test'")
                .out,
            "ping\nECONNREFUSED\nECONNREFUSED\n");
  EXPECT_EQ(counters()["udp_sessions_opened"], 1);
}

TEST_P(EveryDriver, ServesItsOwnLoopbackAndListsInterfaces) {
  EXPECT_EQ(out("$RUN sh -c 'probe inner_server; musl-probe interfaces && node -p "
                "\"os.networkInterfaces().lo[0].address\"'"),
            "ok ok ok\n127.0.0.1\n");
}

TEST_P(EveryDriver, ReachesTheHostsLocalhostOnlyOnTheNamedPorts) {
  EXPECT_EQ(
      sh(R"(for place in '127.0.0.1 9001' '::1 9002' '127.0.0.1 9003'; do python3 -m http.server -d $WORLD/www -b $place &>/dev/null & await listening ${place#* }; done
                  $RUN --allow localhost:9001 --allow localhost:9002 sh -c 'for port in 9001 9002 9003; do curl -s localhost:$port/hello || echo closed; done')")
          .out,
      "hello\nhello\nclosed\n");
}

// The rates are what a limit promises, and far below what any machine can carry.
TEST_F(SystemTest, HoldsALimitForOneFlowOrFiftyAndLeavesOtherTargetsAlone) {
  const std::string rates = out(R"(
    pvisor run --allow a.test --limit 16mbps probe rate a.test 1 10 >one &
    PVISOR_DRIVER=seccomp pvisor run --allow a.test --limit 2mb/s --limit 100mb/s probe rate a.test 50 10 >broker &
    pvisor run --allow a.test --allow b.test --limit a.test:7009=2mb/s sh -c 'probe rate a.test 50 10 >fifty & probe rate b.test 1 1 >free; wait'
    wait; cat one fifty broker free)");
  const auto lines = split(rates, "\n");
  ASSERT_EQ(lines.size(), 4U);
  for (std::size_t i = 0; i < 3; ++i) EXPECT_NEAR(std::stod(std::string(lines[i])), 2e6, 1e5) << i;
  EXPECT_GT(std::stod(std::string(lines[3])), 1e7);
  std::cout << "bytes a second: " << join(lines, " ") << "\n";
}

}  // namespace pvisor
