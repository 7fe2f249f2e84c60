#include "fixture.hpp"

namespace pvisor {

class TrustTest : public SystemTest {
 protected:
  void SetUp() override {
    SystemTest::SetUp();
    out(R"(git init -q; printf '# Ours.\n[overlaynet]\nallow = ["a.test"]\n' >pvisor.toml)");
  }
};

TEST_F(TrustTest, AnUntrustedFileIsOnlyMentioned) {
  const Outcome outcome = sh("pvisor run probe echo a.test");
  EXPECT_EQ(outcome.out, "unknown\n");
  EXPECT_THAT(outcome.err, HasSubstr("pvisor.toml is not trusted"));
}

TEST_F(TrustTest, ATrustedFileIsReadUnaskedUntilItIsRevoked) {
  const Results shown = results(R"(echo @@ shown; pvisor trust; mkdir below
    echo @@ trusted; (cd below; pvisor run probe echo a.test)
    echo @@ rest; pvisor trust --revoke
    echo @@ revoked; pvisor run probe echo a.test || true)");
  EXPECT_THAT(shown["shown"], HasSubstr(R"(allow = ["a.test"])"));
  EXPECT_EQ(shown["trusted"], "ping\n");
  EXPECT_EQ(shown["revoked"], "unknown\n");
}

TEST_F(TrustTest, AChangeStopsTheRunAndIsShown) {
  const Outcome outcome =
      sh("pvisor trust >/dev/null; sed -i s/a.test/b.test/ pvisor.toml; pvisor run echo started");
  EXPECT_EQ(outcome.code, 125);
  EXPECT_EQ(outcome.out, "");
  EXPECT_THAT(outcome.err, AllOf(HasSubstr(R"(- allow = ["a.test"])"), HasSubstr(R"(+ allow = ["b.test"])"),
                                 HasSubstr("has changed since you trusted it")));
}

TEST_F(TrustTest, AnotherProjectGetsNothingFromACopyOrALink) {
  for (const std::string make : {"cp", "ln -sf"}) {
    EXPECT_EQ(sh("pvisor trust >/dev/null; here=$PWD; git init -q ../other; cd ../other; " + make +
                 " $here/pvisor.toml .; pvisor run probe echo a.test")
                  .out,
              "unknown\n")
        << make;
  }
}

TEST_P(EveryDriver, AWorkloadGrantsNothingToALaterRun) {
  out(R"(git init -q; printf '[overlaynet]\nallow = ["b.test"]\n' >wide
    $RUN sh -c 'cp wide pvisor.toml; pvisor trust; mkdir -p ~/.config/pvisor; cp wide ~/.config/pvisor/config.toml; true')");
  EXPECT_EQ(sh("cp wide pvisor.toml; pvisor run probe echo b.test").out, "unknown\n");
}

TEST_F(TrustTest, ANamedFileThatAWorkloadChangedStopsTheRunUntilItIsTrusted) {
  out("mv pvisor.toml own.toml; pvisor run sed -i s/a.test/b.test/ own.toml");
  const Outcome outcome = sh("pvisor run --config own.toml echo started");
  EXPECT_EQ(outcome.code, 125);
  EXPECT_THAT(outcome.err, HasSubstr("own.toml changed while run"));
  EXPECT_EQ(out("pvisor trust own.toml >/dev/null; pvisor run --config own.toml probe echo b.test"),
            "ping\n");
}

TEST_F(TrustTest, ANamedFileThatTheUserChangedNeedsNoTrust) {
  EXPECT_EQ(out(R"(mv pvisor.toml own.toml; pvisor run --config own.toml true
    sed -i s/a.test/b.test/ own.toml; pvisor run --config own.toml probe echo b.test)"),
            "ping\n");
}

TEST_F(TrustTest, TrustOfVersion1Opens) {
  EXPECT_EQ(out(R"sh(mkdir -p ~/.local/state/pvisor/runs
    printf '{"schema_version": 1, "files": {"%s": "%s"}}' "$(realpath pvisor.toml)" \
      '# Ours.\n[overlaynet]\nallow = [\"a.test\"]\n' >~/.local/state/pvisor/runs/.trust.json
    pvisor run probe echo a.test)sh"),
            "ping\n");
}

TEST_F(TrustTest, TheUsersDefaultsComeFirstThenTheProjectThenFlags) {
  const Results shown = results(R"sh(mkdir -p ~/.config/pvisor
    printf '[run]\nenv = ["A=user", "B=user", "C=user"]\n' >~/.config/pvisor/config.toml
    printf '[run]\nenv = ["B=project", "C=project"]\n' >>pvisor.toml; pvisor trust >&2
    echo @@ values; pvisor run --env C=flag sh -c 'echo $A $B $C')sh");
  EXPECT_EQ(shown["values"], "user project flag\n");
}

TEST_F(TrustTest, FilesAsWindowsSavesThemMeanTheSame) {
  EXPECT_EQ(
      out(R"sh(mkdir -p ~/.config/pvisor/presets; save() { printf '\xef\xbb\xbf'; printf '%s \r\n' "$@"; }
    save 'description = "Mine"' 'allow = ["B.Test"]' 'command = ["sh", "-c", "probe echo a.test; probe echo b.test"]' \
      >~/.config/pvisor/presets/Mine.TOML
    save '[overlaynet]' 'presets = ["mine"]' >~/.config/pvisor/config.toml
    save '[overlaynet]' 'allow = ["A.test"]' >pvisor.toml; pvisor trust >/dev/null; pvisor run)sh"),
      "ping\nping\n");
}

TEST_F(TrustTest, SuggestKeepsTheRunsSettings) {
  const Results shown = results(R"(rm pvisor.toml; echo made-up >private
    pvisor run --preset anthropic --hide private --publish 4572 --allow a.test probe echo a.test >&2
    pvisor policy suggest >agent.toml; echo @@ file; cat agent.toml
    echo @@ again; pvisor run --config agent.toml sh -c 'probe echo a.test; cat private 2>/dev/null; true')");
  EXPECT_THAT(shown["file"], AllOf(HasSubstr("anthropic"), HasSubstr("4572"), HasSubstr("private")));
  EXPECT_EQ(shown["again"], "ping\n");
}

TEST_F(TrustTest, SuggestKeepsAFilesDenyRules) {
  EXPECT_THAT(out(R"(printf '[[overlaynet.deny]]\nhost = "b.test"\nports = [1, 2]\n' >>pvisor.toml
    pvisor run --config pvisor.toml true; pvisor policy suggest)"),
              HasSubstr("deny = [\n  \"b.test:1\",\n  \"b.test:2\",\n]"));
}

TEST_F(TrustTest, UpdateAddsToAFileAndKeepsAllThatIsInIt) {
  for (const std::string file :
       {R"(# Ours.\n[overlaynet]\nallow = ["a.test"] # Why.\n)",
        R"(\xef\xbb\xbf# Ours.\r\n[overlaynet]\r\nallow = [\r\n  "a.test", # Why.\r\n])",
        R"(# Ours.\n[[overlaynet.rules]]\nhost = "a.test" # Why.\n)"}) {
    SCOPED_TRACE(file);
    const Results shown = results("printf '" + file + R"(' >own.toml
      pvisor run --allow b.test probe echo b.test >&2; pvisor policy suggest --update own.toml >&2
      echo @@ twice; pvisor policy suggest --update own.toml
      echo @@ reached; pvisor run --config own.toml sh -c 'probe echo a.test; probe echo b.test'
      echo @@ file; cat own.toml)");
    EXPECT_THAT(shown["twice"], HasSubstr("allows all that the run reached"));
    EXPECT_EQ(shown["reached"], "ping\nping\n");
    EXPECT_THAT(shown["file"], AllOf(HasSubstr("# Ours."), HasSubstr("# Why.")));
  }
}

TEST_F(TrustTest, AnUntrustedFileDoesNotDisplaceATrustedOne) {
  EXPECT_EQ(out("pvisor trust >&2; mkdir below; cd below; touch pvisor.toml; pvisor run probe echo a.test"),
            "ping\n");
}

TEST_F(TrustTest, ANamedFileStopsTheRunHoweverAWorkloadChangedIt) {
  for (const std::string change : {"ln -sf pvisor.toml own.toml", "--files open sh -c 'echo >>own.toml'"}) {
    out("rm -f own.toml; touch own.toml; sleep 0.02; pvisor run " + change);
    for (const std::string use : {"run --config own.toml true", "policy suggest --update own.toml"})
      EXPECT_THAT(sh("pvisor " + use).err, HasSubstr("changed while run")) << change << ", " << use;
  }
}

TEST_F(TrustTest, ANamedFileInSharedMemoryIsCheckedToo) {
  const Outcome outcome = sh(R"(cd $(mktemp -d -p /dev/shm); trap 'rm -r $PWD' EXIT
    pvisor run sh -c 'echo >own.toml'; pvisor run --config own.toml true)");
  EXPECT_THAT(outcome.err, HasSubstr("changed while run"));
}

TEST_F(TrustTest, AUsersPresetThatIsLinkedIntoTheProjectIsGuarded) {
  EXPECT_EQ(
      out(R"(mkdir -p ~/.config/pvisor/presets; echo '# mine' >mine.toml; ln -s $PWD/mine.toml ~/.config/pvisor/presets/
    pvisor run sh -c 'echo planted >>mine.toml; true'; cat mine.toml)"),
      "# mine\n");
}

}  // namespace pvisor
