#include "fixture.hpp"

namespace pvisor {

TEST_P(EveryDriver, ResolvesWithEdnsOverTcpAndFromTheHostsFile) {
  EXPECT_EQ(
      out(R"($RUN --allow a.test --allow '*.a.test' --allow in-hosts.test sh -c '
                   musl-probe fetch a.test 80; curl -s in-hosts.test/hello
                   dig +short +tcp a.test; dig +short +edns=0 @11.77.0.54 a.test; dig +short -x 198.18.0.1
                   dig +short TXT a.test; dig +short MX a.test; dig +short SRV _x._tcp.a.test; dig AAAA a.test | grep -o NOERROR')"),
      "hello\nhello\n198.18.0.1\n198.18.0.1\na.test.\n\"hello\"\n5 b.test.\n0 0 7000 b.test.\nNOERROR\n");
}

TEST_P(EveryDriver, FollowsTheHostsSearchList) {
  as_root(R"(printf 'search other.test corp.test\noptions ndots:5\n' >>/etc/resolv.conf)");
  EXPECT_EQ(out("$RUN --allow a.test --allow db sh -c 'probe echo a.test; probe echo db; probe echo b.test "
                "|| true'"),
            "ping\nping\nunknown\n");
  EXPECT_THAT(dns_log(), AllOf(Not(HasSubstr("b.test.")), Not(HasSubstr("a.test.corp"))));
}

TEST_P(EveryDriver, SendsNoDeniedNameToAnyResolver) {
  out(R"(echo 'for type in A TXT SRV HTTPS; do dig +tries=1 +time=3 $type secret.test @11.77.0.53; done; dig +tcp MX secret.test; getent hosts secret.test' >leak)");
  sh("sh leak");
  ASSERT_THAT(dns_log(), HasSubstr("secret.test"));
  sh("$RUN --allow a.test sh leak");
  EXPECT_THAT(
      out("pvisor status; pvisor logs; pvisor policy suggest; pvisor policy check secret.test:443 || true"),
      HasSubstr("secret.test"));
  EXPECT_EQ(dns_log(), "");
}

TEST_P(EveryDriver, ReadsANameOnlyOneWay) {
  EXPECT_EQ(out("$RUN --allow '*.a.test' probe odd_names"), "0\n");
  EXPECT_EQ(dns_log(), "");
}

TEST_P(HostDrivers, KeepsAddressesAndRoomThroughAFloodOfJunkNames) {
  EXPECT_EQ(out("$RUN --allow a.test --allow '*.a.test' probe junk_names 20000"), "ping ping\n");
  EXPECT_EQ(counters()["policy_denied"], 20000);
  EXPECT_EQ(out("pvisor logs | grep -c 'allowed connect'; pvisor logs | tail -n1 | grep -c 'not recorded'"),
            "2\n1\n");
}

TEST_P(HostDrivers, FollowsAResolverThatIsLinkedDanglingOrReplaced) {
  EXPECT_EQ(as_root(R"(
    ln -sf /run/vpn/resolv.conf /etc/resolv.conf
    as_user $RUN --allow a.test --allow vpn.test bash -c 'source $WORLD/kit/prelude.sh
      touch started; await probe echo a.test; echo first; touch first; await probe echo vpn.test; echo second' &
    await test -e started
    mkdir -p /run/vpn; echo 'nameserver 11.77.0.53' >/run/vpn/resolv.conf
    await test -e first
    echo 'nameserver 11.77.0.54' >/etc/resolv.new; mv /etc/resolv.new /etc/resolv.conf
    wait $!; rm -r /run/vpn)"),
            "first\nsecond\n");
}

TEST_P(HostDrivers, SendsNoLookupToTheHostsDaemons) {
  const std::string mocks = R"(
    mkdir -p -m 777 /run/nscd /run/systemd/resolve; rm -f /run/nscd/* /run/systemd/resolve/* heard; umask 0
    probe unix_listen /run/nscd/socket STREAM heard & probe unix_listen /run/systemd/resolve/io.systemd.Resolve STREAM heard &
    await test -S /run/nscd/socket -a -S /run/systemd/resolve/io.systemd.Resolve -a -e heard; sleep 0.1
    lookup='getent ahostsv4 a.test | grep -c STREAM; probe unix_connect /run/systemd/resolve/io.systemd.Resolve; true'
  )";
  EXPECT_EQ(
      as_root(mocks + R"(bash -c "$lookup" >/dev/null; await grep -q Resolve heard; sort -u heard | wc -l)"),
      "2\n");
  EXPECT_EQ(
      as_root(
          mocks +
          R"(as_user $RUN --allow a.test sh -c "sleep 0.2; : >heard; $lookup"; sleep 0.2; cat heard; rm -r /run/nscd /run/systemd)"),
      "1\nEACCES\n");
  EXPECT_EQ(counters()["policy_denied"], 0);
}

TEST_P(HostDrivers, NeedsAnOptInForAPrivateAddress) {
  EXPECT_EQ(
      sh("$RUN --allow lan.test probe echo lan.test; $RUN --allow-private lan.test probe echo lan.test").out,
      "ECONNREFUSED\nping\n");
}

TEST_P(HostDrivers, HandsOutTrueAddressesOnRequestAndStillAdmitsByName) {
  EXPECT_EQ(
      sh(R"($RUN --dns real --allow a.test:80 sh -c 'probe echo 11.77.0.10 80; getent ahostsv4 a.test | head -n1 | cut -d" " -f1
                  curl -s a.test/hello; curl -s b.test/hello; echo $?; curl -s --resolve b.test:80:11.77.0.10 b.test/hello; echo $?')")
          .out,
      "ECONNREFUSED\n11.77.0.10\nhello\n6\n56\n");
}

TEST_F(SystemTest, AsksAResolverThatIsLinkLocal) {
  as_root(
      R"(ip -n far address add fe80::53/64 dev world nodad; echo 'nameserver fe80::53%world' >/etc/resolv.conf
    in_far dnsmasq --no-daemon --conf-file=/dev/null --bind-interfaces --listen-address=fe80::53 --address=/near.test/11.77.0.10 2>log &
    await getent hosts near.test; as_user pvisor run --allow near.test probe echo near.test >heard
    ip -n far address del fe80::53/64 dev world)");
  EXPECT_EQ(out("cat heard"), "ping\n");
}

TEST_F(SystemTest, ADeadOrTruncatingResolverCostsOnlyItsLookups) {
  EXPECT_EQ(out("pvisor run --allow many.test getent ahostsv4 many.test | grep -c STREAM"), "1\n");
  as_root(R"(printf 'nameserver 11.77.0.12\noptions timeout:1 attempts:1\n' >/etc/resolv.conf)");
  EXPECT_EQ(out("pvisor run --allow a.test --allow in-hosts.test sh -c 'probe echo a.test & probe echo "
                "in-hosts.test; wait'"),
            "ping\nunknown\n");
  EXPECT_THAT(out("pvisor logs"), HasSubstr("failed  dns     a.test  the lookup failed: Timeout"));
}

TEST_F(SystemTest, ResolvesThroughAServerThatKnowsNoEdns) {
  as_root("echo 'nameserver 11.77.0.55' >/etc/resolv.conf");
  EXPECT_EQ(out("pvisor run --allow old.test probe echo old.test"), "ping\n");
}

TEST_F(SystemTest, PassesOverANameServerThatIsNotRunning) {
  as_root(R"(printf 'nameserver 127.0.0.1\nnameserver 11.77.0.53\n' >/etc/resolv.conf)");
  // The client gives up before pvisor's wait for the first server would end.
  EXPECT_EQ(out("pvisor run --allow a.test dig +short +time=1 +tries=1 a.test | grep -c '^198'"), "1\n");
}

}  // namespace pvisor
