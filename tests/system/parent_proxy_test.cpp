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

TEST_F(SystemTest, RefusesAParentProxyThatIsNotHttp) {
  EXPECT_THAT(sh("HTTPS_PROXY=socks5://11.77.0.10 pvisor run true").err,
              HasLines(1, HasSubstr("HTTPS_PROXY is not a proxy")));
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
