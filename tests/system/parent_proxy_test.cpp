#include "fixture.hpp"

namespace pvisor {

TEST_P(EveryDriver, SendsEveryFlowThroughTheParentProxy) {
  const Results shown = results_as_root(R"(source behind_parent_proxy.sh
    as_user $RUN --allow a.test --allow inner.test open_every_kind_of_flow.sh
    echo @@ direct traffic; nft list table ip only_proxy)");
  EXPECT_THAT(lowercase(shown["environment"]), Not(HasSubstr("proxy")));
  EXPECT_EQ(shown["HTTP"], "hello\n");
  EXPECT_EQ(shown["HTTPS"], "hello\n");
  EXPECT_EQ(shown["name that only the parent knows"], "hello\n");
  EXPECT_THAT(shown["TLS without SNI"], HasLines(1, StartsWith("subject")));
  EXPECT_EQ(shown["server that speaks first"], "220 ready\n");
  EXPECT_THAT(shown["direct traffic"], HasSubstr("packets 0 "));
  EXPECT_THAT(as_root("cat tinyproxy.log"), HasLines(4, HasSubstr("CONNECT a.test:")));
  EXPECT_THAT(out("pvisor logs"), HasLines(1, HasSubstr("connect inner.test:80 via")));
  EXPECT_THAT(out("cat ~/.local/state/pvisor/runs/*/*.json*"), Not(HasSubstr("pa55word")));
}

TEST_F(SystemTest, AParentProxyThatRefusesIsAClearFailure) {
  EXPECT_EQ(as_root(R"(source behind_parent_proxy.sh
    ! HTTPS_PROXY=http://me:wrong@11.77.0.10:3128 pvisor run --allow a.test probe echo a.test)"),
            "ECONNREFUSED\n");
  EXPECT_THAT(as_root("pvisor logs"), HasLines(1, ContainsRegex("failed.*parent proxy.*40[17]")));
}

TEST_F(SystemTest, TheInternetPolicyAdmitsNoNameThatOnlyTheParentProxyKnows) {
  EXPECT_EQ(
      as_root("source behind_parent_proxy.sh; pvisor run --policy internet probe echo inner.test || true"),
      "unknown\n");
}

TEST_F(SystemTest, NoProxySendsAFlowPastTheParentProxy) {
  const Results shown = results_as_root(R"(source behind_parent_proxy.sh
    echo @@ flow; NO_PROXY=.a.test pvisor run --allow a.test probe echo a.test || echo failed
    echo @@ direct traffic; nft list table ip only_proxy)");
  EXPECT_EQ(shown["flow"], "ECONNREFUSED\nfailed\n");
  EXPECT_THAT(shown["direct traffic"], ContainsRegex("packets [1-9]"));
}

TEST_F(SystemTest, RefusesAParentProxyOfAnotherKind) {
  EXPECT_THAT(sh("HTTPS_PROXY=socks4://11.77.0.10 pvisor run true").err,
              HasLines(1, HasSubstr("HTTPS_PROXY is not a proxy")));
}

TEST_P(EveryDriver, SendsPlainHttpThroughAStockSquid) {
  const Results shown = results_as_root(R"(source start_squid.sh
    HTTP_PROXY=11.77.0.10:3128 as_user $RUN --allow a.test sh -c '
      echo @@ fetched; curl -s http://a.test/hello http://a.test/fast https://a.test/hello
      echo @@ sent; head -c 3000000 /dev/zero | curl -s -T - http://a.test/sink'
    await grep -q PUT squid.log; echo; echo @@ log; cat squid.log)");
  EXPECT_EQ(shown["fetched"], "hello\nok\nhello\n");
  EXPECT_THAT(shown["sent"], HasSubstr("\"size\": 3000000"));
  EXPECT_THAT(shown["log"], HasSubstr("GET http://a.test/fast"));
}

TEST_F(SystemTest, AParentProxysRefusalIsInTheSummary) {
  const Outcome outcome = sh(R"(source start_squid.sh
    HTTP_PROXY=11.77.0.10:3128 pvisor run --allow a.test --allow b.test sh -c '
      probe echo a.test; curl -s http://b.test/hello; echo SSH-2.0 | nc -N a.test 80')",
                             world::As::root);
  EXPECT_THAT(outcome.err,
              AllOf(HasSubstr("a.test:7000: the parent proxy refused the tunnel (403)"),
                    HasSubstr("b.test:80: the parent proxy refused a request (403)"),
                    HasSubstr("a.test:80: the parent proxy refused the tunnel, and takes only plain HTTP")));
}

TEST_F(SystemTest, AParentProxyIsNotMadeToEchoItsPassword) {
  const Outcome outcome = sh(R"(source start_squid.sh
    HTTP_PROXY=me:pa55@11.77.0.10:3128 pvisor run --quiet --allow a.test --allow b.test sh -c '
      curl -s -X TRACE -H "Max-Forwards: 0" http://a.test/; curl -s http://b.test/')",
                             world::As::root);
  EXPECT_EQ(outcome.out, "the parent proxy refused a request (403)");
}

TEST_F(SystemTest, NoRequestSteersAParentProxyToAnotherHost) {
  canary_packets();
  sh(R"(source start_squid.sh; HTTP_PROXY=11.77.0.10:3128 pvisor run --allow 11.77.0.10 sh -c '
      curl -s -x 11.77.0.10:80 http://canary.test/; curl -s -x 11.77.0.10:80 https://canary.test/
      curl -s -H "Host: canary.test" http://11.77.0.10/')",
     world::As::root);
  EXPECT_THAT(as_root("cat squid.log"), HasSubstr("GET http://11.77.0.10/"));
  EXPECT_EQ(canary_packets(), 0);
}

TEST_P(HostDrivers, ToolsThatAreSetToUseAProxyWorkWithTheirPresets) {
  const Results shown = results_as_root(R"(source start_squid.sh
    printf '%s\n' registry=https://a.test/npm/ https-proxy=http://db.corp.test:3128 >~/.npmrc
    echo 'deb [trusted=yes] http://a.test/debian ./' >sources.list
    printf '%s "%s";\n' Acquire::http::Proxy http://db.corp.test:3128 Dir::Etc::SourceList $PWD/sources.list \
      Dir::Etc::SourceParts /dev/null Dir::Etc::Parts /dev/null >~/apt.conf
    echo @@ npm; as_user $RUN --preset npm npm view greeting version
    APT_CONFIG=~/apt.conf as_user $RUN --preset apt /usr/lib/apt/apt-helper download-file http://a.test/hello fetched >&2
    echo @@ apt; cat fetched; await grep -q GET squid.log; echo @@ log; cat squid.log)");
  EXPECT_EQ(shown["npm"], "1.0.0\n");
  EXPECT_EQ(shown["apt"], "hello\n");
  EXPECT_THAT(shown["log"], AllOf(HasSubstr("CONNECT a.test:443"), HasSubstr("GET http://a.test/hello")));
}

TEST_P(HostDrivers, GoesThroughASocksProxyWithAnUnescapedPassword) {
  const Results shown =
      results_as_root(R"(in_far microsocks -i 11.77.0.10 -u 'CORP\me' -P 'p^w@x' &>socks.log &
    await nc -z 11.77.0.10 1080; through() { ALL_PROXY=$1@11.77.0.10 pvisor run --allow a.test --allow 11.77.0.10 curl -s $2/hello 2>&1 || true; }
    echo @@ by address; through 'socks5://CORP\me:p^w@x' a.test
    echo @@ by name; through 'socks5h://CORP%5Cme:p%5Ew%40x' a.test
    echo @@ wrong password; through socks5://me:other a.test
    echo @@ around it; NO_PROXY=11.77.9.5/16 through socks5://me:other 11.77.0.10
    echo @@ log; cat socks.log)");
  for (const char* way : {"by address", "by name", "around it"}) EXPECT_EQ(shown[way], "hello\n") << way;
  EXPECT_THAT(shown["wrong password"], HasSubstr("the parent proxy wants other credentials"));
  EXPECT_THAT(shown["log"], AllOf(HasSubstr("11.77.0.10:80"), HasSubstr("a.test:80")));
}

TEST_F(SystemTest, ALiveRuleLeavesFlowsThroughAParentProxyAlone) {
  EXPECT_EQ(sh(R"(source behind_parent_proxy.sh
    pvisor run --allow a.test --deny '[::/0]' bash -c 'exec 3<>/dev/tcp/a.test/7000; touch up
      until test -e changed; do sleep 0.05; done; echo open >&3; head -n1 <&3' &
    await test -e up; pvisor allow last b.test; touch changed; wait $!)",
               world::As::root)
                .out,
            "open\n");
}

TEST_F(SystemTest, ALiveRuleAgainstAnAddressCutsFlowsThroughAParentProxy) {
  EXPECT_EQ(sh(R"(source behind_parent_proxy.sh
    pvisor run --timeout 5s --allow a.test probe hold a.test & await test -e open; pvisor deny last 11.77.0.10; wait $!)",
               world::As::root)
                .out,
            "ECONNRESET\n");
}

}  // namespace pvisor
