#include "fixture.hpp"

namespace pvisor {

/// Starts a run that holds three flows open.
constexpr auto with_three_flows = "pvisor run --allow a.test probe hold a.test 3 & await test -e open; ";

TEST_F(SystemTest, StatusShowsALiveRunsCurrentCounts) {
  const Json run = Json::parse(out(std::string(with_three_flows) + "pvisor status --json"));
  EXPECT_EQ(run["state"], "running");
  EXPECT_EQ(run["network_interception_metrics"]["active_tcp_flows"], 3);
}

TEST_F(SystemTest, OnlyItsOwnerCanOpenARunsRecord) {
  EXPECT_EQ(out(std::string(with_three_flows) + "stat -c %a ~/.local/state/pvisor/runs/*"), "700\n");
}

TEST_P(EveryDriver, CountsPayloadExactlyAndReachesIpv6Upstreams) {
  EXPECT_EQ(out("$RUN --allow routed-v6.test probe download routed-v6.test 100000"), "intact\n");
  EXPECT_EQ(counters()["bytes_guest_to_host"], 7);
  EXPECT_EQ(counters()["bytes_host_to_guest"], 100000);
  const std::string log = out("pvisor logs --json");
  EXPECT_THAT(log, HasSubstr(R"("address":"2a78::10")"));
  EXPECT_THAT(log, HasSubstr(R"("bytes_host_to_guest":100000)"));
}

TEST_F(SystemTest, ListShowsEveryRunWithItsNameEscaped) {
  EXPECT_THAT(out("source make_three_records.sh; pvisor list"), HasLines(3, HasSubstr(R"(odd\x1b"name)")));
}

TEST_F(SystemTest, MetricsShowOnlyTheLiveRunWithItsNameEscaped) {
  EXPECT_THAT(out("source make_three_records.sh; pvisor metrics"),
              HasLines(1, ContainsRegex(R"(^pvisor_policy_denied_total\{.*name="odd\\\\x1b\\"name".*\} 0)")));
}

TEST_F(SystemTest, PrunesOldRecordsOrAllButNeverALiveRuns) {
  const Results shown = results(R"(source make_three_records.sh
    echo @@ dry run; pvisor prune --dry-run
    echo @@ old; pvisor prune
    echo @@ all; pvisor prune --all
    echo @@ left; pvisor list --json)");
  EXPECT_EQ(shown["dry run"], "Would remove 1 of 3 runs\n");
  EXPECT_EQ(shown["old"], "Removed 1 of 3 runs\n");
  EXPECT_EQ(shown["all"], "Removed 1 of 2 runs\n");
  EXPECT_THAT(shown["left"], HasLines(1, HasSubstr("running")));
}

TEST_F(SystemTest, AFullDiskCostsTheRecordLinesAndTheRunNothing) {
  const Results shown(sh("source fill_the_disk_in_a_run.sh", world::As::root));
  EXPECT_EQ(shown["before"], "ping\n");
  EXPECT_EQ(shown["exchanges after"], "100\n");
  EXPECT_THAT(shown["warnings"], HasLines(1, HasSubstr("record will be incomplete")));

  const Json run = Json::parse(shown["record"]);
  EXPECT_EQ(run["state"], "completed");
  EXPECT_EQ(run["network_interception_metrics"]["tcp_flows_opened"], 101);
  EXPECT_GT(run["network_interception_metrics"]["events_dropped"], 0);
  EXPECT_EQ(shown["exit code of logs"], "0\n");

  EXPECT_EQ(shown["next run"], "") << "a run that can have no record must not start";
  EXPECT_EQ(shown["exit code of next run"], "125\n");
}

TEST_F(SystemTest, WritesAPcapThatTsharkOpens) {
  EXPECT_EQ(out("pvisor run --allow a.test --pcap run.pcap curl -s a.test/hello"), "hello\n");
  EXPECT_EQ(out("tshark -n -r run.pcap -Y http -T fields -e http.host -e http.response.code | xargs"),
            "a.test 200\n");
}

}  // namespace pvisor
