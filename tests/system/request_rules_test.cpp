#include "fixture.hpp"

namespace pvisor {

class RequestRulesTest : public SystemTest {
 protected:
  void SetUp() override {
    SystemTest::SetUp();
    preamble_ = R"(source api_token.sh; run() { pvisor run --allow 'GET https://a.test/hello' "$@"; }
      )";
  }
};

TEST_P(EveryDriver, JudgesEachRequestOnAConnection) {
  const std::string each = "hello\n200 1\n403 0\nhello\n";
  EXPECT_EQ(
      out(R"(source api_token.sh; $RUN --allow 'GET https://a.test/hello' sh -c 'for version in http1.1 http2; do
    curl -sS --$version -w "%{http_code} %{num_connects}\n" https://a.test/hello https://a.test/fast \
      --next -sS https://a.test/hello; done' | grep -v denied)"),
      each + each);
  EXPECT_THAT(out("pvisor status"), HasSubstr("GET https://a.test/fast"));
}

TEST_F(RequestRulesTest, ARefusalNamesTheRuleToAdd) {
  const Outcome outcome = sh("run --fail-on-deny curl -sS -d x https://a.test/hello?private");
  EXPECT_THAT(outcome.out,
              AllOf(HasSubstr("request-not-allowed"), HasSubstr("--allow 'POST https://a.test/hello'")));
  EXPECT_THAT(outcome.err, HasSubstr("POST https://a.test/hello"));
  EXPECT_NE(outcome.code, 0);
  EXPECT_THAT(out("cat ~/.local/state/pvisor/runs/*/*.jsonl"),
              AllOf(HasSubstr(R"("method":"POST","path":"/hello","status":403)"), Not(HasSubstr("private"))));
}

TEST_F(RequestRulesTest, NoSpellingGetsPastADenial) {
  for (const std::string path : {"/fast", "//fast", "/%66ast", "/x/../fast", "/x/%2e%2e/fast",
                                 "/x%2f..%2ffast", "/./fast", "/fast?x"}) {
    EXPECT_EQ(out("curl -s --path-as-is 'https://a.test" + path + "' --cacert $SSL_CERT_FILE"), "ok\n")
        << "nginx must serve " << path;
    EXPECT_THAT(out("pvisor run --allow a.test --deny 'GET https://a.test/fast' curl -s --path-as-is "
                    "'https://a.test" +
                    path + "'"),
                HasSubstr("is denied"))
        << path;
  }
}

TEST_F(RequestRulesTest, NoOtherFlowGoesAroundThem) {
  const Results shown = results(R"(run --allow b.test --allow 11.77.0.10 sh -c '
    echo @@ other name; curl -s https://b.test/fast
    echo @@ claimed name; curl -sk --connect-to a.test:443:b.test:443 https://a.test/fast
    echo @@ literal; curl -sk https://11.77.0.10/fast
    echo @@ nameless; curl -sk --connect-to 1.1.1.1:443:b.test:443 -H "Host: a.test" https://1.1.1.1/fast
    echo @@ tunnel; curl -s -X CONNECT https://a.test/hello
    echo @@ override; curl -s -H "X-HTTP-Method-Override: DELETE" https://a.test/hello')");
  EXPECT_EQ(shown["other name"], "ok\n");
  for (const char* way : {"claimed name", "literal", "nameless", "tunnel"})
    EXPECT_THAT(shown[way], Not(HasSubstr("ok\n"))) << way;
  EXPECT_THAT(shown["override"], HasSubstr("ambiguous-request"));
}

TEST_F(RequestRulesTest, ARuleForTheWholeHostBesideOneIsAnError) {
  EXPECT_THAT(sh("run --allow a.test true").err, HasSubstr("allows all of that host and port"));
}

TEST_F(RequestRulesTest, ChangeLiveForHostsWhoseTlsIsEnded) {
  const Results shown = results(R"(
    run sh -c 'touch up; until test -e changed; do sleep 0.02; done; curl -s https://a.test/fast >after' & await test -e up
    pvisor allow last 'GET https://a.test/fast'
    echo @@ other host; pvisor allow last 'GET https://b.test/**' 2>&1 || true
    touch changed; wait; echo @@ after; cat after)");
  EXPECT_EQ(shown["after"], "ok\n");
  EXPECT_THAT(shown["other host"], HasSubstr("fixed at its start"));
}

TEST_F(RequestRulesTest, APersonCanAllowOneRequest) {
  const Results shown = results(R"(
    run --ask sh -c 'for version in http1.1 http2; do
      for answer in once no; do echo @@ $version $answer; curl -s --$version https://a.test/fast?$answer https://a.test/hello; done; done' >results &
    await pvisor status
    terminal 'pvisor watch' '?Allow' '?GET https://a.test/fast' '!o\n' '?Allow' '!o\n' '?Allow' '!o\n' '?Allow' '!d\n' '?has ended' >/dev/null
    cat results)");
  EXPECT_EQ(shown["http1.1 once"], "ok\nhello\n");
  EXPECT_EQ(shown["http2 once"], "ok\nhello\n");
  EXPECT_THAT(shown["http2 no"], AllOf(HasSubstr("is denied"), EndsWith("hello\n")));
}

TEST_F(RequestRulesTest, ARepositoryCannotHaveTlsEnded) {
  const Outcome outcome =
      sh(R"(mkdir .pvisor; printf '[network]\ndeny = ["POST https://b.test/**"]\n' >.pvisor/policy.toml
    pvisor run --allow b.test curl -s https://b.test/hello)");
  EXPECT_EQ(outcome.out, "");
  EXPECT_THAT(outcome.err, HasSubstr("denies that whole host"));
}

TEST_F(RequestRulesTest, ASuggestedPolicyIsNoWider) {
  EXPECT_THAT(out(R"(run curl -s https://a.test/hello; pvisor policy suggest >~/suggested.toml
    pvisor run --config ~/suggested.toml curl -s https://a.test/hello https://a.test/fast)"),
              AllOf(StartsWith("hello\nhello\n"), HasSubstr("request-not-allowed")));
}

TEST_F(RequestRulesTest, OnlyGraphqlQueriesPass) {
  const Results shown = results(R"(
    printf '[overlaynet]\nrules = [{ request = "POST https://a.test/fast", graphql_queries = true }]\n' >~/config.toml
    for operation in query mutation; do echo @@ $operation
      for version in http1.1 http2; do
        pvisor run --config ~/config.toml curl -sS --$version -d "{\"query\": \"$operation { x }\"}" https://a.test/fast
      done
    done)");
  EXPECT_EQ(shown["query"], "ok\nok\n");
  EXPECT_THAT(shown["mutation"], HasLines(2, HasSubstr("only GraphQL queries")));
}

TEST_F(RequestRulesTest, AGraphqlQueryAlwaysArrivesAsJson) {
  const std::string mirrored = out(R"(
    printf '[overlaynet]\nrules = [{ request = "POST http://a.test:8080/q", graphql_queries = true }]\n' >~/config.toml
    pvisor run --config ~/config.toml curl -sS -H 'Connection: Content-Type' -d '{"query": "{ x }"}' http://a.test:8080/q)");
  EXPECT_EQ(Json::parse(mirrored)["content-type"], "application/json");
}

TEST_F(RequestRulesTest, GithubReadFetchesAndDoesNotPush) {
  const std::string check = "pvisor policy check --preset github:read 'POST https://github.com/acme/app.git/";
  EXPECT_THAT(sh(check + "git-upload-pack'").out, StartsWith("allowed"));
  EXPECT_THAT(sh(check + "git-receive-pack'").out, StartsWith("denied"));
}

TEST_F(RequestRulesTest, Http2KeepsToItsStandard) {
  const auto direct = lines_of(out("check_http2.py"));
  const auto ours = lines_of(out("pvisor run --allow '* https://a.test/**' check_http2.py"));
  ASSERT_THAT(ours, SizeIs(direct.size()));
  EXPECT_THAT(ours, testing::Contains(StartsWith("passed")).Times(testing::Gt(35)));
  for (std::size_t i = 0; i < ours.size(); ++i)
    EXPECT_THAT(ours[i], testing::AnyOf(StartsWith("passed"), direct[i]));
}

TEST_F(RequestRulesTest, NghttpGetsWhatItGetsFromNginxItself) {
  const std::string direct = out("fetch_with_nghttp.sh 2>&1 || true");
  EXPECT_THAT(direct, HasSubstr("\"size\": 300000"));
  EXPECT_EQ(out("pvisor run --quiet --allow '* https://a.test/**' fetch_with_nghttp.sh 2>&1 || true"),
            direct);
}

TEST_F(RequestRulesTest, ManyStreamsAtOnceAllSucceed) {
  EXPECT_THAT(out("run h2load -n 20000 -c 8 -m 100 https://a.test/hello"), HasSubstr("20000 2xx"));
}

}  // namespace pvisor
