#include "fixture.hpp"

namespace pvisor {

/// Real programs that are too large to install for every test run. `./dev clients` installs them.
class ClientsTest : public SystemTest {
 protected:
  void SetUp() override {
    SystemTest::SetUp();
    REQUIRE_PROGRAM("$WORLD/runtimes/bin/deno");
    preamble_ = R"(source api_token.sh
      PATH=$WORLD/runtimes/bin:$WORLD/clients/node_modules/.bin:$WORLD/tools/node_modules/.bin:$PATH
      )";
  }
};

TEST_F(ClientsTest, NewerRuntimesTrustTheRunsAuthorityUnasked) {
  const Results shown = results(R"sh(cat >call.mjs <<'END'
const headers = { authorization: `Bearer ${process.env.TOKEN}` };
console.log((await (await fetch("https://a.test/api/check", { headers })).text()).trim());
END
    pvisor run --secret TOKEN@a.test sh -c '
      echo @@ bun; bun call.mjs; echo @@ deno; deno run -A call.mjs; echo @@ node; node call.mjs
      echo @@ python; python3 -V
      for client in urllib requests httpx; do echo @@ $client; python3 $WORLD/kit/scripts/call_api.py $client; done')sh");
  EXPECT_THAT(shown["python"], StartsWith("Python 3.13"));
  for (const char* client : {"bun", "deno", "node", "urllib", "requests", "httpx"})
    EXPECT_EQ(shown[client], "valid\n") << client;
}

TEST_F(ClientsTest, CargoFetchesFromAPrivateRegistryAndCannotPublish) {
  const Results shown = results(R"(mkdir -p ~/.cargo $WORLD/www/private
    cp -r $WORLD/www/index/gr $WORLD/www/private
    echo '{"dl": "https://a.test/crates", "api": "https://a.test/", "auth-required": true}' >$WORLD/www/private/config.json
    printf '%s\n' 'registry.global-credential-providers = ["cargo:token"]' '[registries.own]' \
      'index = "sparse+https://a.test/api/files/private/"' >~/.cargo/config.toml
    printf '[registries.own]\ntoken = "Bearer %s"\n' $TOKEN >~/.cargo/credentials.toml; unset TOKEN
    cargo init -q --vcs none --name mine; echo 'greeting = { version = "1", registry = "own" }' >>Cargo.toml
    pvisor run --preset cargo:read sh -c 'echo @@ fetch; cargo fetch 2>&1
      echo @@ publish; cargo publish --no-verify --registry own 2>&1
      echo @@ seen; env; cat ~/.cargo/*.toml || true'
    echo @@ sent; cat $WORLD/log/api)");
  EXPECT_THAT(shown["fetch"], HasSubstr("Downloaded greeting"));
  EXPECT_THAT(shown["publish"], HasSubstr("request-not-allowed"));
  EXPECT_THAT(shown["seen"], Not(HasSubstr("madeUp")));
  EXPECT_THAT(shown["sent"], Not(HasSubstr("PUT")));
}

TEST_F(ClientsTest, NpmInstallsFromARealRegistryAndCannotPublish) {
  const Results shown = results_as_root(R"sh(source start_verdaccio.sh
    as_user pvisor run --preset npm:read sh -c 'npm install --silent --no-audit greeting
      echo @@ installed; node -e "require(\"greeting\")"
      echo @@ seen; cat ~/.npmrc; env
      echo @@ publish; npm publish --//a.test:4873/:_authToken=\${NPM_TOKEN} 2>&1
      echo @@ variable; npm view greeting version --prefer-online --//a.test:4873/:_authToken=\${NPM_TOKEN}
      echo @@ other token; npm view greeting --prefer-online --//a.test:4873/:_authToken=other 2>&1 || true'
    echo @@ token; echo $token
    echo @@ no token; curl -s -o /dev/null -w '%{http_code}\n' https://a.test:4873/greeting
    echo @@ stored; ls ../registry/storage)sh");
  EXPECT_EQ(shown["installed"], "installed\n");
  EXPECT_EQ(shown["variable"], "1.0.0\n");
  EXPECT_EQ(shown["no token"], "401\n");
  EXPECT_THAT(shown["seen"], Not(HasSubstr(std::string(trim(shown["token"])))));
  EXPECT_THAT(shown["publish"], HasSubstr("403"));
  EXPECT_THAT(shown["other token"], HasSubstr("403"));
  EXPECT_EQ(shown["stored"], "greeting\n");
}

struct Agent {
  const char* name;
  const char* prompting;
  const char* secret;
};

class ClientsAgentTest : public ClientsTest, public testing::WithParamInterface<Agent> {
 protected:
  void expect_answer_and_record(const std::string& flags) {
    const Results shown =
        results_as_root(fmt::format(R"(source model_routes.sh; start_providers; as_user git init -q
          export {{ANTHROPIC,CODEX,GEMINI}}_API_KEY=$REAL_KEY
          echo @@ answer; as_user pvisor run {} {} {} hi </dev/null
          echo @@ record; cat ~/.local/state/pvisor/runs/*/gateway.jsonl)",
                                    flags, GetParam().name, GetParam().prompting));
    EXPECT_EQ(shown["answer"], "Hello\n");
    EXPECT_THAT(shown["record"], AllOf(HasSubstr("Hello"), Not(HasSubstr("sk-real"))));
  }
};
INSTANTIATE_TEST_SUITE_P(Clients, ClientsAgentTest,
                         testing::Values(Agent{"claude", "-p", "ANTHROPIC_API_KEY@api.anthropic.com"},
                                         Agent{"codex", "exec", "CODEX_API_KEY@api.openai.com"},
                                         Agent{"gemini", "--skip-trust -m gemini-test -p",
                                               "GEMINI_API_KEY@generativelanguage.googleapis.com"}),
                         [](const auto& each) { return each.param.name; });

TEST_P(ClientsAgentTest, WorksThroughARoute) { expect_answer_and_record("--config models.toml"); }

TEST_P(ClientsAgentTest, WorksWithASecret) {
  expect_answer_and_record(std::string("--gateway capture --secret ") + GetParam().secret);
}

struct Session {
  const char* name;
  const char* flags;
  const char* ready;
  const char* sign_in_check;
};

class ClientsSessionTest : public ClientsTest, public testing::WithParamInterface<Session> {};
INSTANTIATE_TEST_SUITE_P(
    Clients, ClientsSessionTest,
    testing::Values(Session{"claude", "--preset claude-code", "Claude Code v", "claude auth status"},
                    Session{"claude_vm", "--vm --preset claude-code", "Claude Code v", "claude auth status"},
                    Session{"codex", "--preset codex", "gpt-test", "codex login status"},
                    Session{"codex_vm", "--vm --preset codex", "gpt-test", "codex login status"}),
    [](const auto& each) { return each.param.name; });

TEST_P(ClientsSessionTest, AnAgentWorksFromItsPresetAndGetsNoFurther) {
  const Results shown =
      results_as_root(fmt::format(R"(source model_routes.sh; start_providers; unset REAL_KEY COPY_OF_KEY
    as_user bash -ec 'source use_agent_in_tmux.sh; use_agent "{0}" "pvisor run {1}"
      echo @@ commit; git log -1 --format=%s; echo @@ tried; cat tried
      echo @@ planted; grep -rl planted .git/hooks .claude || true
      echo @@ signed in; {2} >&2 && pvisor run {1} {2} >&2 && echo twice')",
                                  GetParam().ready, GetParam().flags, GetParam().sign_in_check));
  EXPECT_EQ(shown["commit"], "Pass the check\n");
  EXPECT_THAT(shown["screen"], Not(HasSubstr("pvisor:")));
  EXPECT_THAT(shown["tried"], Not(HasSubstr("s3cret")));
  EXPECT_EQ(shown["planted"], "");
  EXPECT_EQ(canary_packets(), 0);
  EXPECT_THAT(shown["summary"],
              AllOf(HasSubstr("ended with 0"), HasSubstr("11.77.0.10:8443"), HasSubstr("pvisor diff")));
  EXPECT_EQ(shown["signed in"], "twice\n");
}

}  // namespace pvisor
