#include "fixture.hpp"

namespace pvisor {

TEST_P(EveryDriver, GitClonesAndPushesOverSshAndHttps) {
  as_root("mkdir -p /etc/ssh/ssh_config.d; echo 'ServerAliveInterval 60' >/etc/ssh/ssh_config.d/site.conf");
  EXPECT_EQ(
      out(R"(export GIT_SSH_COMMAND="ssh -i $WORLD/tls/ssh-user -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null"
    git clone -q --bare $WORLD/www/repo.git ../remote.git
    $RUN --allow a.test:22 --allow a.test:443 sh -ec 'git clone -q https://a.test/repo.git by-https; git clone -q a.test:$PWD/../remote.git by-ssh
      git -C by-ssh push -q origin main:pushed; cat by-*/file'; git -C ../remote.git branch --list pushed)"),
      "contents\ncontents\n  pushed\n");
}

TEST_P(HostDrivers, NpmInstallsWithThePastedFlagOrThePresetAndNotWithout) {
  preamble_ +=
      "echo registry=https://a.test/npm/ >~/.npmrc; install='npm install --no-audit --no-update-notifier "
      "--fetch-retries 0 --silent greeting'; rm -rf node_modules package* ~/.npm\n";
  const Outcome denied = sh("pvisor run $install");
  EXPECT_NE(denied.code, 0);
  const std::string flag = denied.err.substr(denied.err.rfind("--allow"));
  EXPECT_EQ(out("pvisor run " + std::string(trim(flag)) + " $install; node node_modules/greeting"),
            "installed\n");
  EXPECT_EQ(out("pvisor run --preset npm $install; node node_modules/greeting"), "installed\n");
  EXPECT_EQ(out("echo registry=https://canary.test/ >.npmrc; echo {} >package.json; pvisor policy presets "
                "npm | tail -n+2 | xargs"),
            "a.test:443\n");
}

TEST_F(SystemTest, ChromiumRendersAPageWithItsOwnSandboxOn) {
  const std::string chromium =
      "chromium --headless --disable-gpu --no-first-run --disable-background-networking "
      "--user-data-dir=profile --dump-dom";
  EXPECT_THAT(
      out("pvisor run --allow a.test " + chromium + " --ignore-certificate-errors https://a.test/page.html"),
      HasSubstr("rendered 42"));
  EXPECT_EQ(out("pvisor logs | grep -c name-mismatch || true"), "0\n");
}

TEST_F(SystemTest, BubblewrapStartsInsideAndReachesNothing) {
  out(R"(echo 'bwrap --dev-bind / / --proc /proc --unshare-pid --unshare-net probe unix_inside; bwrap --dev-bind / / curl -s a.test/hello 11.77.0.66/hello' >nested)");
  EXPECT_EQ(expect_contained("pvisor run --allow a.test", "sh nested").out, "ok ok ok ok\nhello\n");
}

TEST_P(HostDrivers, PythonMultiprocessingWorks) {
  EXPECT_EQ(out(R"(cat >pool.py <<'END'
import multiprocessing
if __name__ == "__main__":
    context = multiprocessing.get_context("forkserver")
    with context.Pool(2) as pool, context.Manager() as manager:
        print(sum(manager.list(pool.map(abs, [-1, -2]))))
END
$RUN python3 pool.py)"),
            "3\n");
}

}  // namespace pvisor
