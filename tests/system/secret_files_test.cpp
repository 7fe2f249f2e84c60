#include "fixture.hpp"

namespace pvisor {

TEST_P(EveryDriver, HidesSecretFilesAndVariables) {
  preamble_ += "source make_secrets.sh; ";
  EXPECT_THAT(lines_of(results("$RUN --files open read_secrets.sh")["secrets"]), SizeIs(13));
  const Results shown = results("$RUN read_secrets.sh");
  EXPECT_EQ(shown["secrets"], "");
  EXPECT_EQ(shown["settings"], "known\nsetting\n");
  EXPECT_THAT(record()["files"]["withheld_variables"],
              testing::UnorderedElementsAre("GITHUB_TOKEN", "db_password"));
}

TEST_P(HostDrivers, ShowsAMixedFileWithoutItsToken) {
  EXPECT_EQ(out("source make_secrets.sh; $RUN npm config get registry"), "https://a.test/npm/\n");
}

TEST_P(HostDrivers, ShowsTheSecretsThatTheUserNames) {
  EXPECT_THAT(
      lines_of(results(
          "source make_secrets.sh; $RUN --reveal ~/.ssh --pass-env GITHUB_TOKEN read_secrets.sh")["secrets"]),
      testing::UnorderedElementsAre("s3cret", "s3cret", "GITHUB_TOKEN=s3cret"));
}

TEST_P(HostDrivers, KeepsSecretsHiddenInAWritableHome) {
  EXPECT_EQ(results("source make_secrets.sh; $RUN --writable ~ read_secrets.sh")["secrets"], "");
}

TEST_P(HostDrivers, HidesSecretsInAHomeThatIsALink) {
  const Results shown = results(R"(source make_secrets.sh; ln -s home ../link; export HOME=$PWD/../link
    $RUN sh -c 'read_secrets.sh; echo x >~/new; mv ../link ../moved; true' 2>/dev/null; echo @@ made; ls ../link/)");
  EXPECT_EQ(shown["secrets"], "");
  EXPECT_EQ(shown["made"], "");
}

TEST_P(HostDrivers, HidesTheSecretsInTheAccountsHomeToo) {
  EXPECT_EQ(
      out("echo s3cret >~tester/.netrc; trap 'rm ~tester/.netrc' EXIT; $RUN cat ~tester/.netrc || true"), "");
}

TEST_F(SystemTest, HidesASecretThatIsMadeDuringTheRun) {
  EXPECT_EQ(
      out(R"(pvisor run sh -c 'touch up; until test -e made; do sleep 0.02; done; cat ~/.aws/credentials; true' &
    await test -e up; mkdir ~/.aws; echo s3cret >~/.aws/credentials; touch made; wait $!)"),
      "");
}

TEST_F(SystemTest, AppliesNoChangeToASecretThatTheRunCouldNotSee) {
  const Outcome outcome = sh(R"(source make_secrets.sh
    pvisor run sh -c 'echo fund=false >>~/.npmrc; rm -r ~/.ssh' 2>/dev/null; pvisor apply)");
  EXPECT_EQ(outcome.code, 1);
  EXPECT_THAT(outcome.err,
              AllOf(HasSubstr("~/.npmrc holds a secret"), HasSubstr("~/.ssh/work holds a secret")));
}

TEST_P(HostDrivers, ARunThatFailsSaysWhatItLacked) {
  const Outcome outcome = sh("source make_secrets.sh; pvisor run false");
  EXPECT_THAT(outcome.err, ContainsRegex("GITHUB_TOKEN.*--pass-env NAME"));
  EXPECT_THAT(outcome.err, ContainsRegex("~/.aws/credentials.*--reveal PATH"));
  EXPECT_EQ(sh("source make_secrets.sh; pvisor run true").err, "");
}

TEST_F(SystemTest, ARunThatFailsNamesAReadOnlyVirtualenv) {
  as_root("mkdir -m 777 /run/venv");
  EXPECT_THAT(sh("VIRTUAL_ENV=/run/venv pvisor run touch /run/venv/x").err,
              ContainsRegex("read-only.*/run/venv.*--writable"));
}

TEST_F(SystemTest, HidesAndProtectsByGlob) {
  const Results shown =
      results(R"(mkdir -p a/b; echo s3cret | tee .env a/b/.env.local >/dev/null; echo old >a/x.lock
    pvisor run --hide '**/.env*' --protect '*/*.lock' sh -c 'echo @@ read; cat .env a/b/.env.local; echo new >a/x.lock; true'
    echo @@ lock; cat a/x.lock)");
  EXPECT_EQ(shown["read"], "");
  EXPECT_EQ(shown["lock"], "old\n");
}

TEST_F(SystemTest, APathInAConfigFileMayBeAbsentAndOneInAFlagMayNot) {
  EXPECT_EQ(sh(R"(printf '[run]\nhide = ["absent"]\n' >run.toml; pvisor run --config run.toml true)").code,
            0);
  EXPECT_EQ(sh("pvisor run --hide absent true").code, 125);
}

}  // namespace pvisor
