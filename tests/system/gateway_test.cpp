#include "fixture.hpp"

namespace pvisor {
namespace {

constexpr auto with_models = R"(
  in_far node $WORLD/models/mock.js & await nc -z 11.77.0.10 9443
  export REAL_KEY=sk-real-0123456789abcdef COPY_OF_KEY="Bearer sk-real-0123456789abcdef"
  route() { printf '[[gateway.routes]]\nname = "%s"\nprovider = "%s"\nupstream = "%s"\napi_key_env = "REAL_KEY"\n' "$@"; }
  { route 'gpt-*' openai https://a.test:9443/openai/v1; route 'claude-*' anthropic https://a.test:9443/anthropic; route '*' gemini https://a.test:9443/gemini
    route mirror openai http://a.test:8080/base; route lan openai http://lan.test/; route forged openai https://v6.test:9443/openai/v1; } >models.toml
  call='call() { curl -s --path-as-is -H "Authorization: Bearer $OPENAI_API_KEY" -d "{\"model\": \"$1\"}" "$OPENAI_BASE_URL${2:-/chat/completions}" $3; echo; }'
)";

}  // namespace

TEST_P(EveryDriver, ServesTheRealSdksUnconfigured) {
  EXPECT_EQ(
      as_root(std::string(with_models) + "as_user $RUN --config models.toml node $WORLD/models/client.js"),
      "openai Hello get_time Hello get_time 429\nanthropic Hello get_time Hello get_time 429\ngemini Hello "
      "get_time Hello get_time 429\n");
  EXPECT_THAT(out("pvisor status"), HasSubstr("9 calls, 66 input tokens, 42 output tokens"));
  const std::string captured = out("cat ~/.local/state/pvisor/runs/*/gateway.jsonl");
  const auto lines = split(captured, "\n");
  ASSERT_EQ(lines.size(), 9U);
  const auto reply = [&](std::size_t line) { return Json::parse(lines[line])["response"]; };
  EXPECT_EQ(Json::parse(lines[1])["streamed"], true);
  EXPECT_EQ(reply(1)["choices"][0]["message"]["tool_calls"], reply(0)["choices"][0]["message"]["tool_calls"]);
  EXPECT_EQ(reply(1)["choices"][0]["message"]["content"], "Hello");
  EXPECT_EQ(reply(4), reply(3));
  EXPECT_EQ(reply(7), reply(6));
  EXPECT_THAT(captured, HasSubstr("What time is it?"));
}

TEST_P(HostDrivers, KeepsTheRealKeyFromTheWorkloadAndTheRecord) {
  const std::string shown = as_root(std::string(with_models) + R"(
    as_user $RUN --config models.toml --gateway-level full bash -c "$call"'; call gpt-echo "" -i; call mirror; cat /proc/[0-9]*/environ 2>/dev/null | grep -ac "sk-rea[l]"; env'
    cat ~/.local/state/pvisor/runs/*/*.json*)");
  EXPECT_THAT(shown,
              AllOf(Not(HasSubstr("sk-real")), HasSubstr("Incorrect key: Bearer ************************"),
                    HasSubstr("\n0\n"), HasSubstr("/base/chat/completions")));
}

TEST_F(SystemTest, ARoutesUpstreamAndKeyStayTheGatewaysOwn) {
  EXPECT_EQ(as_root(std::string(with_models) + R"(
    pvisor run --config models.toml bash -c "$call; call mirror" >/dev/null; pvisor policy suggest | grep -o 'gateway.routes\|a.test'
    pvisor run --config models.toml --overlaynet off sh -c 'echo "[$REAL_KEY$COPY_OF_KEY]"')"),
            "gateway.routes\n[]\n");
}

TEST_F(SystemTest, NoRequestSteersTheKeyElsewhere) {
  const std::string shown = as_root(std::string(with_models) + R"(
    as_user pvisor run --quiet --config models.toml bash -c "$call"'
      call mirror /x -HHost:canary.test | grep -o "\"host[^,]*"; call mirror /../../x | grep -c "plain paths"; call mirror /%2e%2e/x | grep -c "plain paths"
      curl -s -H "X-Api-Key: $OPENAI_API_KEY" -x ${OPENAI_BASE_URL%/openai*} http://canary.test/openai/v1/x | grep -c "plain paths"
      curl -s -d {} $OPENAI_BASE_URL/x | grep -c "API key"; call other | grep -c "no openai route"; call lan | xargs; call forged | xargs; probe echo a.test; true'
    as_user pvisor run --quiet --config models.toml --deny a.test bash -c "$call; call mirror | xargs" )");
  EXPECT_EQ(shown,
            "\"host\": \"a.test:8080\"\n1\n1\n1\n1\n1\npvisor: lan.test:80 is denied: private-address\n"
            "pvisor: the upstream failed: its certificate was refused: hostname mismatch\nunknown\npvisor: "
            "a.test:8080 is denied: explicit-deny\n");
  EXPECT_EQ(canary_packets(), 0);
}

TEST_F(SystemTest, TheGatewayIsOnTheProxyTooAndStreamsAsTheReplyComes) {
  EXPECT_EQ(as_root(std::string(with_models) + R"(
    route gpt-slow openai https://a.test:9443/openai/v1 >one.toml
    as_user pvisor run --overlaynet proxy --config one.toml --gateway-level summary bash -c "$call"'; echo "[$ANTHROPIC_BASE_URL]"; call gpt-slow "" -Nm1'
    grep -c '"complete":false' ~/.local/state/pvisor/runs/*/gateway.jsonl; grep -c request ~/.local/state/pvisor/runs/*/gateway.jsonl || true)"),
            "[]\nnot JSON, and never finished\n1\n0\n");
}

}  // namespace pvisor
