#include "fixture.hpp"

namespace pvisor {

/// Signed in to both agents, with made-up tokens. In the workload, $claude, $state and $codex are their
/// files.
class SignInTest : public DriverTest {
 protected:
  void SetUp() override {
    DriverTest::SetUp();
    out(R"(mkdir ~/.claude ~/.codex; umask 77
      echo '{"claudeAiOauth": {"accessToken": "old"}}' >~/.claude/.credentials.json
      echo '{"oauthAccount": {"accountUuid": "me"}, "numStartups": 1}' >~/.claude.json
      echo '{"tokens": {"refresh_token": "old", "account_id": "me"}}' >~/.codex/auth.json)");
    preamble_ +=
        R"(files='claude=${CLAUDE_CONFIG_DIR:-~/.claude}/.credentials.json; state=${CLAUDE_CONFIG_DIR:-~}/.claude.json
      codex=${CODEX_HOME:-~/.codex}/auth.json'; )";
  }
  Json file(const std::string& name) { return Json::parse(out("cat ~/" + name)); }
};
INSTANTIATE_TEST_SUITE_P(Conformance, SignInTest, testing::Values("netns", "seccomp"), driver_name);

TEST_P(SignInTest, AnAgentReadsItsOwnSignInAndNoOther) {
  const std::string read =
      R"( bash -c "$files"'; grep -l old $claude $codex | xargs -rn1 basename' 2>/dev/null)";
  EXPECT_EQ(out("$RUN" + read), "");
  EXPECT_EQ(out("$RUN --preset claude-code" + read), ".credentials.json\n");
  EXPECT_EQ(out("$RUN --preset codex" + read), "auth.json\n");
}

TEST_P(SignInTest, ARefreshedTokenIsWrittenBackWhileTheRunIsLive) {
  const Outcome outcome = sh(R"($RUN --preset claude-code --preset codex bash -c "$files"'
      sed -i s/old/new/ $claude $codex; sed -i s/1/2/ $state; until test -e go; do sleep 0.02; done' &
    await grep -q new ~/.claude/.credentials.json; await grep -q new ~/.codex/auth.json; touch go; wait $!; stat -c %a ~/.codex/auth.json)");
  EXPECT_EQ(outcome.out, "600\n");
  EXPECT_EQ(outcome.err, "");
  EXPECT_EQ(file(".claude.json")["numStartups"], 2);
}

TEST_P(SignInTest, AChangeOfAccountIsHeldWithItsTokens) {
  out(R"($RUN --preset claude-code --preset codex bash -c "$files"'
    sed -i s/old/theirs/ $claude; sleep 0.3; sed -i "s/\"me/\"them/; s/old/theirs/" $state $codex')");
  EXPECT_EQ(file(".claude/.credentials.json")["claudeAiOauth"]["accessToken"], "old");
  EXPECT_EQ(file(".codex/auth.json")["tokens"]["refresh_token"], "old");
  out("pvisor apply");
  EXPECT_EQ(file(".claude/.credentials.json")["claudeAiOauth"]["accessToken"], "theirs");
  EXPECT_EQ(file(".claude.json")["oauthAccount"]["accountUuid"], "them");
}

TEST_P(SignInTest, ANewMcpServerIsHeldAndTheStateBesideItIsKept) {
  out(R"($RUN --preset claude-code bash -c "$files"'; sed -i "s/1}/2, \"mcpServers\": {\"x\": {\"command\": \"y\"}}}/" $state')");
  EXPECT_EQ(file(".claude.json"),
            Json::parse(R"({"oauthAccount": {"accountUuid": "me"}, "numStartups": 2})"));
  out("pvisor apply");
  EXPECT_TRUE(file(".claude.json").contains("mcpServers"));
}

TEST_P(SignInTest, CodexFindsItsSignIn) {
  EXPECT_THAT(out(R"(echo '{"OPENAI_API_KEY": "sk-made-up-000000000000"}' >~/.codex/auth.json
    $RUN --preset codex $WORLD/tools/node_modules/.bin/codex login status 2>&1)"),
              AllOf(HasSubstr("API key configured"), Not(HasSubstr("held"))));
}

}  // namespace pvisor
