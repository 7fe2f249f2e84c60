#include "fixture.hpp"

namespace pvisor {

TEST_F(SystemTest, PackagePresetsFollowTheUsersMirrors) {
  for (
      const auto& [preset, setup] : std::vector<std::pair<std::string, std::string>>{
          {"pip", "export PIP_INDEX_URL=https://a.test/simple"},
          {"pip",
           R"(mkdir -p ~/.pip; printf '[global]\r\nindex-url = https://a.test/simple\r\n' >~/.pip/pip.conf)"},
          {"go", "export GOPROXY=https://a.test/go,direct"},
          {"cargo",
           R"(mkdir -p ~/.cargo; printf '[source.own]\nregistry = "sparse+https://a.test/"\n' >~/.cargo/config.toml)"},
          {"npm", "echo registry=https://me:made-up@a.test/npm/ >~/.npmrc"},
          {"maven",
           "mkdir -p ~/.m2; echo '<!-- <url>https://b.test/</url> --><url>https://a.test/m</url>' "
           ">~/.m2/settings.xml"},
          {"gradle",
           R"(mkdir -p ~/.gradle; echo 'maven { url = uri("https://a.test/m") }' >~/.gradle/init.gradle.kts)"},
          {"rubygems", R"(printf ':sources:\n- https://a.test/gems\n' >~/.gemrc)"},
          {"huggingface", "export HF_ENDPOINT=https://a.test"}}) {
    const std::string verdicts =
        out(fmt::format("{}; for host in a b; do pvisor policy check --preset {} $host.test:443 >&2 && echo "
                        "allowed || echo denied; done",
                        setup, preset));
    EXPECT_EQ(verdicts, "allowed\ndenied\n") << setup;
  }
}

TEST_F(SystemTest, NpmIsAskedAgainOnlyWhenItsSettingsChange) {
  const Results shown =
      results(R"sh(mkdir ~/bin; printf '#!/bin/sh\necho >>~/asked; exec %s "$@"\n' $(which npm) >~/bin/npm
    chmod +x ~/bin/npm; PATH=~/bin:$PATH; pvisor run true
    show() { echo @@ $1; pvisor policy presets npm | grep -o '[ab]\.test'; wc -l <~/asked; }
    echo registry=https://a.test/ >~/.npmrc; show first; show again
    echo registry=https://b.test/ >~/.npmrc; show edited
    npm_config_registry=https://a.test/ show variable
    echo registry=https://me:made-up@a.test/ >~/.npmrc; show password; grep -r made-up ~/.local || true)sh");
  EXPECT_EQ(shown["first"], "a.test\n1\n");
  EXPECT_EQ(shown["again"], "a.test\n1\n");
  EXPECT_EQ(shown["edited"], "b.test\n2\n");
  EXPECT_EQ(shown["variable"], "a.test\n3\n");
  EXPECT_EQ(shown["password"], "a.test\n4\n");
}

TEST_F(SystemTest, PresetsHaveTheHostsThatTheirToolsAreSentOnTo) {
  for (const std::string check : {"go storage.googleapis.com", "github github-cloud.githubusercontent.com",
                                  "github uploads.github.com", "github npm.pkg.github.com"})
    EXPECT_EQ(sh("pvisor policy check --preset " + check + ":443").code, 0) << check;
}

TEST_F(SystemTest, AFailureBesideAHiddenTokenPointsToTheReadPreset) {
  EXPECT_THAT(sh("source make_secrets.sh; pvisor run --preset npm false").err,
              HasSubstr("--preset npm:read"));
}

TEST_F(SystemTest, AnAgentsPresetStartsItsCommandAndKeepsTelemetryOutOfTheSummary) {
  const Outcome outcome = sh(R"(mkdir bin; PATH=$PWD/bin:$PATH
    printf '#!/bin/sh\nprintenv CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC; probe echo downloads.claude.ai\n' >bin/claude
    chmod +x bin/claude; pvisor run --preset claude-code)");
  EXPECT_EQ(outcome.out, "1\nunknown\n");
  EXPECT_THAT(outcome.err, Not(HasSubstr("downloads")));
  EXPECT_THAT(out("pvisor status"), HasSubstr("downloads.claude.ai"));
}

TEST_P(LinkDrivers, AnAgentCannotReadEnvFilesAndGitStillWorks) {
  const Results shown = results(R"sh(git init -q; mkdir web; echo .env.local >.gitignore
    echo template >.env.example; echo tracked >.env.test; git add .; git -c user.name=A -c user.email=a@a.test commit -qm one
    echo s3cret | tee -a .env.local .env.test >web/.env.local
    $RUN --preset codex sh -c 'echo @@ read; cat .env* web/.env*; echo @@ status; git status --short'
    echo @@ after; cat .env.local web/.env.local .env.test)sh");
  EXPECT_THAT(shown["read"], AllOf(HasSubstr("template"), Not(HasSubstr("s3cret"))));
  EXPECT_EQ(shown["status"], "");
  EXPECT_EQ(shown["after"], "s3cret\ns3cret\ntracked\ns3cret\n");
}

TEST_F(SystemTest, ASettingInTheProjectNamesNoMirror) {
  out(R"(mkdir .cargo; printf '[source.own]\nregistry = "sparse+https://a.test/"\n' >.cargo/config.toml)");
  EXPECT_EQ(sh("CARGO_HOME=$PWD/.cargo pvisor policy check --preset cargo a.test:443").code, 1);
}

TEST_F(SystemTest, APrefixInTheProjectNamesNoNpmRegistry) {
  out("mkdir etc; echo @scope:registry=https://a.test/ >etc/npmrc");
  EXPECT_EQ(sh("PREFIX=$PWD pvisor policy check --preset npm a.test:443").code, 1);
}

TEST_F(SystemTest, APresetsPortIsTakenOnlyOnceTheWorkloadListens) {
  EXPECT_EQ(
      out(R"(mkfifo go; pvisor run --preset codex sh -c 'touch ready; cat go; echo inside | nc -Nl 127.0.0.1 1455' &
    await test -e ready; listening 1455 || echo free; : >go; await listening 1455; nc -N 127.0.0.1 1455 </dev/null)"),
      "free\ninside\n");
}

}  // namespace pvisor
