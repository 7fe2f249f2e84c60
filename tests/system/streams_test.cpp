#include "fixture.hpp"

namespace pvisor {

TEST_P(HostDrivers, CarriesThreeThousandDownloadsFromALowDescriptorLimit) {
  EXPECT_EQ(out("ulimit -Sn 1024; $RUN --allow a.test probe parallel_downloads a.test 3000"), "3000\n");
  EXPECT_EQ(counters()["peak_tcp_flows"], 3000);
}

TEST_P(HostDrivers, LeaksNothingOverTenThousandHalfCloses) {
  const std::string count = std::to_string(repeats(10000));
  const Results shown = results("export COUNT=" + count + "; source half_close_ten_thousand.sh");
  EXPECT_EQ(shown["warm-up"], "ping\n");
  EXPECT_EQ(shown["exchanges"], count + "\n");
}

TEST_P(HostDrivers, ServesAHealthyConnectWhileOthersAreStuck) {
  EXPECT_EQ(out("$RUN --allow a.test --allow silent.test --allow '*.slow.test' probe healthy_among_stuck"),
            "ping 500\n")
      << "the healthy reply, and how many connects were still waiting";
}

TEST_P(EveryDriver, LosesNoByteAtEitherEnd) {
  const Strings sizes{"0", "1", "65481", in_vm() ? "8000000" : "64000000"};
  const Results shown = results("$RUN --allow a.test transfer_to_the_last_byte.sh " + join(sizes, " ") +
                                "; await cmp sent $WORLD/log/upload");
  for (const std::string& size : sizes) EXPECT_EQ(shown["download of " + size], "intact\n") << size;
  EXPECT_EQ(shown["data before a reset"], "partial\nECONNRESET\n");
}

TEST_P(LinkDrivers, FinishesAtEveryMtuAndReceiveBuffer) {
  for (const std::string mtu : {"1280", "1500", "65520"}) {
    SCOPED_TRACE("MTU " + mtu);
    const Results download = results("$RUN --mtu " + mtu + R"( --allow a.test sh -c '
        echo @@ small buffer; probe download a.test 2000000 0 4096
        echo @@ default buffer; probe download a.test 2000000
        probe upload_and_exit a.test mtu 2000000 >sent'
      await cmp sent $WORLD/log/mtu)");
    EXPECT_EQ(download["small buffer"], "intact\n");
    EXPECT_EQ(download["default buffer"], "intact\n");
  }
}

TEST_F(SystemTest, AnIdleFlowCostsNoProcessorAndHasKeepalive) {
  const Results shown = results("source hold_idle_flows.sh");
  EXPECT_EQ(shown["switches after"], shown["switches before"]);
  EXPECT_THAT(shown["sockets"], HasLines(100, HasSubstr("keepalive")));
}

TEST_F(SystemTest, SurvivesChurnOverAHundredSourcePorts) {
  const Outcome outcome = sh("pvisor run --allow a.test probe churn a.test 100000 100");
  EXPECT_EQ(outcome.out, "100000\n");
  std::cout << outcome.err;
}

/// Its handler is installed without SA_RESTART, unless "restart" follows.
constexpr auto connect_under_signals = "$RUN --allow a.test musl-probe signals a.test";

TEST_P(HostDrivers, ConnectsExactlyOnceWhenSignalsInterruptTheCall) {
  EXPECT_EQ(out(fmt::format("{} {}", connect_under_signals, repeats(5000))),
            fmt::format("{}\n", repeats(5000)));
  EXPECT_EQ(out("wc -l <$WORLD/log/tally"), fmt::format("{}\n", repeats(5000)))
      << "the connections that the server saw";
}

TEST_P(HostDrivers, ConnectsExactlyOnceWhenSignalsRestartTheCall) {
  EXPECT_EQ(out(fmt::format("{} {} restart", connect_under_signals, repeats(5000))),
            fmt::format("{}\n", repeats(5000)));
  EXPECT_EQ(out("wc -l <$WORLD/log/tally"), fmt::format("{}\n", repeats(5000)))
      << "the connections that the server saw";
}

TEST_P(HostDrivers, LetsASignalEndABlockedConnect) {
  EXPECT_EQ(out("$RUN --allow silent.test connect_until_alarm.py"), "woken\n");
}

TEST_F(SystemTest, TriesEveryAddressOfANameInEveryOrder) {
  Strings addresses{"11.77.0.10", "11.77.0.12", "11.77.0.13"};
  do {
    SCOPED_TRACE(join(addresses, " "));
    as_root("cp $WORLD/hosts /etc/hosts; printf '%s three.test\\n' " + join(addresses, " ") +
            " >>/etc/hosts");
    EXPECT_EQ(out("pvisor run --allow three.test curl -s --max-time 2 three.test/hello"), "hello\n");
  } while (std::next_permutation(addresses.begin(), addresses.end()));
}

TEST_F(SystemTest, GivesUpOnAnUpstreamThatTakesNothingAfterTheExit) {
  const Outcome outcome =
      sh("pvisor run --allow a.test bash -c 'timeout 1 cat /dev/zero >/dev/tcp/a.test/7006; true'");
  EXPECT_THAT(outcome.err, HasSubstr("1 flows were reset before their upstream had taken all"));
  EXPECT_EQ(counters()["undelivered_flows"], 1);
  EXPECT_THAT(out("pvisor logs"), HasSubstr("no progress for 30 s"));
}

}  // namespace pvisor
