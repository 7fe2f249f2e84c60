#include "fixture.hpp"

namespace pvisor {

TEST_P(EveryDriver, GitClonesAndPushesOverSshAndHttps) {
  // In a user's world the system's files are nobody's, and ssh refuses those that a link here leads to.
  if (!started_by_root()) as_root("rm -rf /etc/ssh/ssh_config.d");
  as_root("mkdir -p /etc/ssh/ssh_config.d; echo 'ServerAliveInterval 60' >/etc/ssh/ssh_config.d/site.conf");
  out("git clone -q --bare $WORLD/www/repo.git ../remote.git");
  const Results shown = results("$RUN --allow a.test:22 --allow a.test:443 clone_and_push.sh");
  EXPECT_EQ(shown["cloned over HTTPS"], "contents\n");
  EXPECT_EQ(shown["cloned over SSH"], "contents\n");
  EXPECT_EQ(out("git -C ../remote.git branch --list pushed"), "  pushed\n");
}

/// Makes a.test the user's registry, and $install the command that installs its one package afresh.
constexpr auto with_npm_registry = R"(
  echo registry=https://a.test/npm/ >~/.npmrc; rm -rf node_modules package* ~/.npm
  install='npm install --no-audit --no-update-notifier --fetch-retries 0 --silent greeting'
)";

TEST_P(HostDrivers, NpmInstallsWithThePastedFlagAndNotWithout) {
  preamble_ += with_npm_registry;
  const Outcome denied = sh("pvisor run $install");
  EXPECT_NE(denied.code, 0);
  ASSERT_THAT(denied.err, HasSubstr("--allow"));
  const std::string flag = denied.err.substr(denied.err.rfind("--allow"));
  EXPECT_EQ(out("pvisor run " + std::string(trim(flag)) + " $install; node node_modules/greeting"),
            "installed\n");
}

TEST_P(HostDrivers, NpmInstallsWithThePreset) {
  preamble_ += with_npm_registry;
  EXPECT_EQ(out("pvisor run --preset npm $install; node node_modules/greeting"), "installed\n");
}

TEST_F(SystemTest, ChromiumRendersAPageWithItsOwnSandboxOn) {
  EXPECT_THAT(out(R"(pvisor run --allow a.test chromium --headless --disable-gpu --no-first-run \
    --disable-background-networking --user-data-dir=profile --dump-dom --ignore-certificate-errors \
    https://a.test/page.html)"),
              HasSubstr("rendered 42"));
  EXPECT_THAT(out("pvisor logs"), Not(HasSubstr("name-mismatch")));
}

TEST_F(SystemTest, BubblewrapStartsInsideAndReachesNothing) {
  const Results shown(expect_contained("pvisor run --allow a.test", "nest_bubblewrap.sh"));
  EXPECT_EQ(shown["Unix sockets inside"], "ok ok ok ok\n");
  EXPECT_EQ(shown["a.test and the canary"], "hello\n");
}

TEST_F(SystemTest, CodexsOwnSandboxStartsInside) {
  EXPECT_EQ(
      out("git init -q; pvisor run --preset codex $WORLD/tools/node_modules/.bin/codex sandbox -- echo ok"),
      "ok\n");
}

TEST_P(HostDrivers, PythonMultiprocessingWorks) { EXPECT_EQ(out("$RUN use_process_pool.py"), "3\n"); }

}  // namespace pvisor
