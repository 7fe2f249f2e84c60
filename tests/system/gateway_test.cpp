#include "fixture.hpp"

namespace pvisor {

TEST_P(EveryDriver, ServesTheRealSdksUnconfigured) {
  EXPECT_THAT(
      lines_of(as_root(R"(source model_routes.sh; start_providers
                                  as_user $RUN --config models.toml node $WORLD/models/client.js)")),
      ElementsAre("openai Hello get_time Hello get_time 429", "anthropic Hello get_time Hello get_time 429",
                  "gemini Hello get_time Hello get_time 429"));
  EXPECT_THAT(out("pvisor status"), HasSubstr("9 calls, 66 input tokens, 42 output tokens"));

  const std::string captured = out("cat ~/.local/state/pvisor/runs/*/gateway.jsonl");
  EXPECT_THAT(captured, HasSubstr("What time is it?"));
  // Each SDK makes a plain call, a streamed one and one that is refused.
  const auto calls = lines_of(captured);
  ASSERT_THAT(calls, SizeIs(9));
  const auto reply = [&](std::size_t call) { return Json::parse(calls[call])["response"]; };
  EXPECT_EQ(Json::parse(calls[1])["streamed"], true);
  EXPECT_EQ(reply(1)["choices"][0]["message"]["tool_calls"], reply(0)["choices"][0]["message"]["tool_calls"])
      << "OpenAI's stream must be recorded as its plain reply is";
  EXPECT_EQ(reply(1)["choices"][0]["message"]["content"], "Hello");
  EXPECT_EQ(reply(4), reply(3)) << "Anthropic's stream must be recorded as its plain reply is";
  EXPECT_EQ(reply(7), reply(6)) << "Gemini's stream must be recorded as its plain reply is";
}

TEST_P(HostDrivers, KeepsTheRealKeyFromTheWorkloadAndTheRecord) {
  const Results shown = results_as_root(R"(source model_routes.sh; start_providers
    as_user $RUN --config models.toml --gateway-level full look_for_the_key.sh
    echo @@ record; cat ~/.local/state/pvisor/runs/*/*.json*)");
  for (const std::string place : {"reply that quotes the key", "reply that mirrors the request",
                                  "environments in /proc", "own environment", "record"}) {
    EXPECT_THAT(shown[place], Not(HasSubstr("sk-real"))) << place;
  }
  EXPECT_THAT(shown["reply that quotes the key"],
              HasSubstr("Incorrect key: Bearer ************************"));
  EXPECT_THAT(shown["reply that mirrors the request"], HasSubstr("/base/chat/completions"));
}

TEST_P(HostDrivers, OnlyTheLauncherAndTheEngineHoldTheRealKey) {
  if (!started_by_root()) GTEST_SKIP() << "the tests were not started by root";
  const Results shown = results_as_root(R"(source model_routes.sh; start_providers
    $(user_prefix) $RUN --config models.toml sh -c 'touch up; exec sleep 60' & await test -e up
    echo @@ launcher; count_in_memory.py $! sk-real
    echo @@ init; count_in_memory.py $(pgrep -P $! -x sandbox-init) sk-real)");
  EXPECT_NE(shown["launcher"], "0\n") << "the search proves nothing";
  EXPECT_EQ(shown["init"], "0\n");
}

/// The routes of model_routes.sh. No test may reach the canary.
class ModelRoutesTest : public SystemTest {
 protected:
  void SetUp() override {
    SystemTest::SetUp();
    preamble_ = "source model_routes.sh; RUN='pvisor run --quiet --config models.toml'\n";
  }

  void TearDown() override {
    preamble_.clear();
    EXPECT_EQ(canary_packets(), 0);
    SystemTest::TearDown();
  }
};

TEST_F(ModelRoutesTest, NoRequestSteersTheKeyElsewhere) {
  const Results reply = results("$RUN steer_the_key.sh");
  EXPECT_EQ(Json::parse(reply["another Host"])["host"], "a.test:8080");
  EXPECT_THAT(reply["dot segments"], HasLines(1, HasSubstr("plain paths")));
  EXPECT_THAT(reply["encoded dot segments"], HasLines(1, HasSubstr("plain paths")));
  EXPECT_THAT(reply["absolute URL"], HasLines(1, HasSubstr("plain paths")));
}

TEST_F(ModelRoutesTest, AShortKeyIsNotStarredOutOfReplies) {
  EXPECT_THAT(out("REAL_KEY=chat $RUN call_model.sh mirror"), HasSubstr("/base/chat/completions"));
}

TEST_F(ModelRoutesTest, FindsTheModelInAnyBody) {
  const Results reply = results(R"sh(
    { route 'embed-*' openai http://a.test:8080/right; route '*' openai http://a.test:8080/wrong; } >models.toml
    python3 -c 'print("{\"input\": %s, \"model\": \"embed-1\"}" % list(range(260000)))' >numbers
    $RUN sh -c 'call() { curl -s -H "Authorization: Bearer $OPENAI_API_KEY" "$@" $OPENAI_BASE_URL/x; echo; }
      echo @@ numbers; call -d @numbers; echo @@ multipart; call -F file=@numbers -F model=embed-1')sh");
  EXPECT_THAT(reply["numbers"], HasSubstr("/right/x"));
  EXPECT_THAT(reply["multipart"], HasSubstr("/right/x"));
}

TEST_F(ModelRoutesTest, PassesACallWithNoModelToTheOnlyUpstream) {
  EXPECT_EQ(out(R"(source api_token.sh; route 'gpt-*' openai https://a.test/api >models.toml
    REAL_KEY=$TOKEN $RUN sh -c 'curl -s -X DELETE -H "Authorization: Bearer $OPENAI_API_KEY" $OPENAI_BASE_URL/files/1')"),
            "valid\n");
}

TEST_F(ModelRoutesTest, TakesGeminisKeyFromTheQueryAndAddsAnthropicsVersion) {
  const Results reply =
      results(R"({ route '*' gemini http://a.test:8080; route '*' anthropic http://a.test:8080; } >models.toml
    $RUN sh -c 'echo @@ gemini; curl -s -d {} "$GOOGLE_GEMINI_BASE_URL/v1beta/models/m:generateContent?key=$GEMINI_API_KEY&alt=sse"
      echo; echo @@ anthropic; curl -s -d {} -H "X-Api-Key: $ANTHROPIC_API_KEY" $ANTHROPIC_BASE_URL/messages')");
  EXPECT_EQ(Json::parse(reply["gemini"])["path"], "/v1beta/models/m:generateContent?alt=sse");
  EXPECT_EQ(Json::parse(reply["anthropic"])["path"], "/v1/messages");
}

TEST_F(ModelRoutesTest, CarriesAndRecordsAWebSocket) {
  const Results shown = results(R"(source api_token.sh; route '*' openai https://a.test:8445 >models.toml
    echo @@ replies; REAL_KEY=$TOKEN $RUN sh -c 'TOKEN=$OPENAI_API_KEY call_api.py websocket ws${OPENAI_BASE_URL#http}/responses'
    echo @@ record; cat ~/.local/state/pvisor/runs/*/gateway.jsonl)");
  EXPECT_THAT(shown["replies"], HasLines(2, HasSubstr(" valid Bearer ****")));
  EXPECT_THAT(shown["record"], HasLines(2, HasSubstr(R"("status":101)")));
}

TEST_F(ModelRoutesTest, RequestRulesBindItsCalls) {
  EXPECT_THAT(out("$RUN --deny 'POST http://a.test:8080/base/**' call_model.sh mirror"),
              HasSubstr("explicit-deny"));
  EXPECT_THAT(out("$RUN --deny 'DELETE http://a.test:8080/**' call_model.sh mirror /x?_method=DELETE"),
              HasSubstr("ambiguous-request"));
}

TEST_F(ModelRoutesTest, RecordsACallToAProvidersOwnHost) {
  const Results shown = results_as_root(R"(start_providers
    as_user pvisor run --gateway capture --secret REAL_KEY@api.openai.com sh -c \
      'curl -sS -H "Authorization: Bearer $REAL_KEY" -d "{\"model\": \"gpt-1\"}" https://api.openai.com/v1/responses' >/dev/null
    echo @@ record; cat ~/.local/state/pvisor/runs/*/gateway.jsonl)");
  EXPECT_EQ(Json::parse(shown["record"])["model"], "gpt-1");
  EXPECT_EQ(Json::parse(shown["record"])["status"], 200);
}

TEST_F(ModelRoutesTest, RecordsEachApisStreamAsItsPlainReply) {
  const auto calls = lines_of(as_root(R"(start_providers; as_user $RUN sh -c '
    call() { curl -s -H "Authorization: Bearer $OPENAI_API_KEY" -d "{\"model\":\"$1\",\"stream\":$2}" $3; }
    for stream in false true; do
      call gpt-test $stream $OPENAI_BASE_URL/responses
      call claude-test $stream $ANTHROPIC_BASE_URL/v1/messages?compacted
      call gemini-test $stream $GOOGLE_GEMINI_BASE_URL/v1beta/interactions
    done; call gpt-cut true $OPENAI_BASE_URL/responses' >/dev/null
    cat ~/.local/state/pvisor/runs/*/gateway.jsonl)"));
  ASSERT_THAT(calls, SizeIs(7));
  const auto call = [&](std::size_t number) { return Json::parse(calls[number]); };
  for (const std::size_t plain : {0U, 1U, 2U}) {
    EXPECT_THAT(call(plain)["response"].dump(), HasSubstr("Hello"));
    for (const char* member : {"response", "input_tokens", "output_tokens"})
      EXPECT_EQ(call(plain + 3)[member], call(plain)[member]) << call(plain)["path"];
  }
  EXPECT_EQ(call(4)["input_tokens"], 111) << "compaction counts";
  EXPECT_EQ(call(6)["response"], call(0)["response"]) << "a stream that was cut short keeps its text";
}

TEST_F(ModelRoutesTest, RefusesACallWithoutTheRunsKey) {
  EXPECT_THAT(out("$RUN sh -c 'curl -s -d {} $OPENAI_BASE_URL/x'"), HasLines(1, HasSubstr("API key")));
}

TEST_F(ModelRoutesTest, RefusesAModelThatNoRouteOfItsProviderNames) {
  EXPECT_THAT(out("$RUN call_model.sh other"), HasLines(1, HasSubstr("no openai route")));
}

TEST_F(ModelRoutesTest, RefusesAnUpstreamAtAPrivateAddress) {
  EXPECT_EQ(trim(out("$RUN call_model.sh lan")), "pvisor: lan.test:80 is denied: private-address");
}

TEST_F(ModelRoutesTest, RefusesAnUpstreamWithAnotherNamesCertificate) {
  EXPECT_EQ(trim(as_root("start_providers; as_user $RUN call_model.sh forged")),
            "pvisor: the upstream failed: its certificate was refused: hostname mismatch");
}

TEST_F(ModelRoutesTest, RefusesAnUpstreamThatARuleDenies) {
  EXPECT_EQ(trim(out("$RUN --deny a.test call_model.sh mirror")),
            "pvisor: a.test:8080 is denied: explicit-deny");
}

TEST_F(ModelRoutesTest, DoesNotOpenAnUpstreamToTheWorkload) {
  EXPECT_EQ(out("$RUN sh -c 'call_model.sh mirror >/dev/null; probe echo a.test; true'"), "unknown\n");
}

TEST_F(ModelRoutesTest, SuggestsNoRuleForAnUpstream) {
  const std::string suggested = out("$RUN call_model.sh mirror >/dev/null; pvisor policy suggest");
  EXPECT_THAT(suggested, HasLines(1, HasSubstr("gateway.routes")));
  EXPECT_THAT(suggested, Not(HasSubstr("a.test")));
}

TEST_F(ModelRoutesTest, WithholdsTheKeyEvenWithOverlaynetOff) {
  EXPECT_EQ(out("$RUN --overlaynet off sh -c 'echo REAL_KEY=$REAL_KEY COPY_OF_KEY=$COPY_OF_KEY'"),
            "REAL_KEY= COPY_OF_KEY=\n");
}

TEST_F(ModelRoutesTest, SetsNoVariableForAProviderWithoutARoute) {
  EXPECT_EQ(out(R"(route gpt-slow openai https://a.test:9443/openai/v1 >one.toml
    pvisor run --overlaynet proxy --config one.toml sh -c 'echo "[$ANTHROPIC_BASE_URL]"')"),
            "[]\n");
}

TEST_F(ModelRoutesTest, IsOnTheProxyTooAndStreamsAsTheReplyComes) {
  EXPECT_EQ(as_root(R"(start_providers; route gpt-slow openai https://a.test:9443/openai/v1 >one.toml
    as_user pvisor run --overlaynet proxy --config one.toml --gateway-level summary call_model.sh gpt-slow '' -Nm1)"),
            "not JSON, and never finished\n");
  const std::string captured = as_root("cat ~/.local/state/pvisor/runs/*/gateway.jsonl");
  EXPECT_THAT(captured, HasLines(1, HasSubstr(R"("complete":false)")));
  EXPECT_THAT(captured, Not(HasSubstr("request"))) << "a summary holds no request";
}

}  // namespace pvisor
