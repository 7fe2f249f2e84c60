#include "fixture.hpp"

namespace pvisor {

TEST_P(EveryDriver, FollowsTheHostsSearchList) {
  as_root(R"(printf 'search other.test corp.test\noptions ndots:5\n' >>/etc/resolv.conf)");
  const Results shown = results(R"($RUN --allow a.test --allow db sh -c '
    for name in a.test db b.test; do echo @@ $name; probe echo $name; done; true')");
  EXPECT_EQ(shown["a.test"], "ping\n");
  EXPECT_EQ(shown["db"], "ping\n");
  EXPECT_EQ(shown["b.test"], "unknown\n");
  const std::string asked = dns_log();
  EXPECT_THAT(asked, Not(HasSubstr("b.test.")));
  EXPECT_THAT(asked, HasSubstr("a.test.corp"))
      << "an allowed name with few dots is searched for, as on the host";
}

TEST_P(HostDrivers, FollowsAResolverThatIsLinkedDanglingOrReplaced) {
  EXPECT_THAT(lines_of(as_root("source change_the_resolver_in_a_run.sh")),
              ElementsAre("followed the link", "followed the new file"));
}

TEST_P(HostDrivers, SendsNoLookupToTheHostsDaemons) {
  const std::string heard_without_pvisor = as_root(R"(source mock_name_daemons.sh
    ask_name_daemons.sh >/dev/null; await grep -q Resolve heard; sort -u heard)");
  EXPECT_THAT(lines_of(heard_without_pvisor),
              ElementsAre("/run/nscd/socket", "/run/systemd/resolve/io.systemd.Resolve"));

  const Results shown = results_as_root(R"(source mock_name_daemons.sh
    as_user $RUN --allow a.test sh -c 'sleep 0.2; : >heard; ask_name_daemons.sh'
    sleep 0.2; echo @@ heard; cat heard)");
  EXPECT_THAT(shown["lookup"], HasLines(1, HasSubstr("STREAM")));
  EXPECT_EQ(shown["systemd-resolved"], "EACCES\n");
  EXPECT_EQ(shown["heard"], "");
  EXPECT_EQ(counters()["policy_denied"], 0);
}

TEST_F(SystemTest, AsksAResolverThatIsLinkLocal) {
  EXPECT_EQ(
      as_root("source serve_dns_on_link_local.sh; as_user pvisor run --allow near.test probe echo near.test"),
      "ping\n");
}

TEST_F(SystemTest, ResolvesANameWhoseAnswerIsTruncated) {
  EXPECT_THAT(out("pvisor run --allow many.test getent ahostsv4 many.test"),
              HasLines(1, HasSubstr("STREAM")));
}

TEST_F(SystemTest, ADeadResolverCostsOnlyItsOwnLookups) {
  as_root(R"(printf 'nameserver 11.77.0.12\noptions timeout:1 attempts:1\n' >/etc/resolv.conf)");
  EXPECT_EQ(out(R"(pvisor run --allow a.test --allow in-hosts.test sh -c '
                     probe echo a.test & probe echo in-hosts.test; wait')"),
            "ping\nunknown\n")
      << "the name in the hosts file must be served before the other lookup fails";
  EXPECT_THAT(out("pvisor logs"), HasSubstr("failed  dns     a.test  the lookup failed: Timeout"));
}

TEST_F(SystemTest, ResolvesThroughAServerThatKnowsNoEdns) {
  as_root("echo 'nameserver 11.77.0.55' >/etc/resolv.conf");
  EXPECT_EQ(out("pvisor run --allow old.test probe echo old.test"), "ping\n");
}

TEST_F(SystemTest, PassesOverANameServerThatIsNotRunning) {
  as_root(R"(printf 'nameserver 127.0.0.1\nnameserver 11.77.0.53\n' >/etc/resolv.conf)");
  // The client gives up before pvisor's wait for the first server would end.
  EXPECT_THAT(out("pvisor run --allow a.test dig +short +time=1 +tries=1 a.test"),
              HasLines(1, StartsWith("198")));
}

}  // namespace pvisor
