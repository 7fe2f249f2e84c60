#include "fixture.hpp"

namespace pvisor {

TEST_P(EveryDriver, ReachesTheNamedHostAndNothingElseWithAndWithoutADaemon) {
  out(R"(printf '[[overlaynet.rules]]\nhost = "a.test"\nports = [443]\n' >pvisor.toml
         echo 'for url in a.test canary.test 11.77.0.66 a.test:8443; do curl -s https://$url/hello; echo $?; done' >fetch)");
  const std::map<std::string, std::string> drivers{
      {"netns", "linux-netns"}, {"seccomp", "linux-seccomp-notify"}, {"vm", "vm-lwip"}};
  for (const std::string engine : {"private", "shared"}) {
    const std::string start = engine == "shared" ? "start_daemon;" : "";
    EXPECT_EQ(expect_contained(start + "$RUN --config pvisor.toml", "sh fetch").out, "hello\n0\n6\n7\n7\n");
    const Json run = record();
    EXPECT_EQ(run["engine"], engine);
    EXPECT_EQ(run["state"], "completed");
    const Json& counts = run["network_interception_metrics"];
    EXPECT_EQ(counts["policy_allowed"], 1);
    EXPECT_EQ(counts["policy_denied"], 3);
    EXPECT_EQ(counts["tcp_flows_opened"], 1);
    EXPECT_EQ(counts["active_tcp_flows"], 0);
    EXPECT_THAT(out("pvisor status"), AllOf(HasSubstr(drivers.at(GetParam()) + ": enforce, non-bypassable"),
                                            HasSubstr("1 allowed, 3 denied"), HasSubstr("port-not-allowed")));
  }
}

TEST_P(EveryDriver, HoldsForEveryKindOfProgram) {
  out(R"sh(cat >fetch <<'END'
python3 -S -c '
import sys, urllib.request
for url in sys.argv[1:]:
    try: print(urllib.request.urlopen(url).read().decode(), end="")
    except OSError: print("no")' "$@"
node -e '(async () => { for (const url of process.argv.slice(1)) process.stdout.write(await fetch(url).then(r => r.text(), () => "no\n")) })()' "$@"
for url; do go-probe $url || echo no; done
for target in 'a.test 80' 'canary.test 80' '11.77.0.66 80' 'a.test 8443'; do musl-probe fetch $target || echo no; done
for url; do sh -c "sh -c 'env -i /usr/bin/curl -sk $url'" || echo no; done
END)sh");
  std::string expected;
  for (int programs = 0; programs < 5; ++programs) expected += "hello\nno\nno\nno\n";
  const Outcome outcome =
      expect_contained("$RUN --allow a.test:80 --allow a.test:443",
                       "sh fetch https://{a.test,canary.test,11.77.0.66,a.test:8443}/hello");
  EXPECT_EQ(outcome.out, expected) << outcome.err;
  EXPECT_EQ(counters()["policy_allowed"], 5);
}

TEST_P(EveryDriver, CountsPayloadExactlyAndReachesIpv6Upstreams) {
  EXPECT_EQ(out("$RUN --allow v6.test probe download v6.test 100000"), "intact\n");
  EXPECT_EQ(counters()["bytes_guest_to_host"], 7);
  EXPECT_EQ(counters()["bytes_host_to_guest"], 100000);
  EXPECT_THAT(out("pvisor logs --json"),
              AllOf(HasSubstr(R"("address":"2a77::10")"), HasSubstr(R"("bytes_host_to_guest":100000)")));
}

TEST_P(EveryDriver, BehavesLikeTheCommandItself) {
  const Outcome outcome = sh(
      R"(echo in | ODD=$'a\xffb' $RUN sh -c 'cat; id -u; printf %s "$ODD" | od -An -tx1; pwd >here; echo err >&2; sleep 777 & exit 42'
                                echo $?; [[ $(<here) == $PWD ]] && echo same; pgrep -fx 'sleep 777')");
  EXPECT_EQ(outcome.out, "in\n4242\n 61 ff 62\n42\nsame\n");
  EXPECT_EQ(outcome.err, "err\n");
  EXPECT_EQ(record()["state"], "failed");
}

TEST_P(EveryDriver, ExitsAsAShellWould) {
  EXPECT_EQ(sh("$RUN no-such-command").code, 127);
  EXPECT_EQ(sh("$RUN /etc/passwd").code, 126);
  EXPECT_THAT(sh(R"(printf '#!/bin/sh\r\n' >saved; chmod +x saved; $RUN ./saved)").err,
              HasSubstr("its interpreter"));
  EXPECT_EQ(sh("$RUN sh -c 'touch up; exec sleep 100' & await test -e up; kill $!; wait $!").code, 143);
  EXPECT_EQ(record()["state"], "cancelled");
  EXPECT_EQ(sh("nohup $RUN sh -c 'touch again; sleep 1' & await test -e again; kill -HUP $!; wait $!").code,
            0);
}

TEST_P(EveryDriver, GivesTheTerminalToTheCommand) {
  out(R"sh(cat >program <<'END'
import os, select, signal
signal.signal(signal.SIGINT, lambda *_: os.write(1, b"interrupted\n"))
signal.signal(signal.SIGWINCH, lambda *_: os.write(1, b"rows %d\n" % os.get_terminal_size(0).lines))
print("listening")
while not select.select([0], [], [], 0.05)[0]: pass
input()
os.execlp("curl", "curl", "-s", "http://a.test/hello")
END)sh");
  const std::string suspend = in_vm() ? "" : R"('!\x1a' '?Stopped' '?prompt> ' '!fg\n' '?program')";
  const std::string shown = out(
      R"(terminal "$RUN --allow a.test python3 -S program" '?listening' =50 '?rows 50' '!\x03' '?interrupted' )" +
      suspend + R"( '!\n' '?hello' '?prompt> ' '!echo code $?\n' '?code 0')");
  EXPECT_EQ(shown.find("interrupted"), shown.rfind("interrupted")) << shown;
}

TEST_P(HostDrivers, SharesTheTerminalWithTheRestOfAPipeline) {
  out(R"(printf 'trap "echo interrupted" INT; echo listening; until read line; do :; done; sleep 0.2; echo finished' >program)");
  const std::string shown = out(
      R"sh(terminal "$RUN bash program | (trap '' INT; cat)" '?listening' '!\x03' '?interrupted' '!\x1a' '?Stopped' '!fg\n' '?program' '!\n' '?finished' '?prompt> ')sh");
  EXPECT_EQ(shown.find("interrupted"), shown.rfind("interrupted")) << shown;
}

TEST_P(HostDrivers, RunsAnInteractiveShellWithJobControl) {
  EXPECT_THAT(
      out(R"(terminal "$RUN env PS1=in''ner: bash --norc" '?inner:' '!sh -c "echo go\"\"ing; exec sleep 100"\n' '?going' '!\x03' '?inner:' '!exit 3\n' '?prompt> ' '!echo code $?\n' '?code 3')"),
      Not(HasSubstr("job control")));
}

TEST_P(HostDrivers, KeepsInheritedPipesAndTheEnvironment) {
  EXPECT_EQ(out("$RUN cat <(echo piped); diff <(env -u _ | sort) <($RUN env -u _ | sort)"), "piped\n");
}

TEST_P(HostDrivers, LeavesTheCanarySilentWhenNothingIsAllowed) {
  out("touch empty.toml");
  for (const std::string flags :
       {"", "--config empty.toml", "--deny-all", "--overlaynet off --policy internet"}) {
    EXPECT_EQ(expect_contained("$RUN " + flags, "curl -s 11.77.0.66/hello canary.test/hello").out, "")
        << flags;
  }
  EXPECT_EQ(record()["network_interception"]["driver"], "none");
  EXPECT_EQ(
      sh(R"(printf '[overlaynet]\npolcy = "deny"\n' >typo.toml; $RUN --config typo.toml curl 11.77.0.66)")
          .code,
      125);
  EXPECT_EQ(canary_packets(), 0);
}

TEST_F(SystemTest, VmSeesTheHostsRootReadOnlyAndNoneOfOurState) {
  const Outcome outcome = sh(
      R"(mkdir ../shared; pvisor run --vm --writable ../shared sh -c 'touch /etc/x 2>&1 | grep -o Read-only; touch /tmp/x ../lost made ../shared/too
                                find ~/.local/state/pvisor/runs /run -mindepth 1; uname -r | cut -c1-3'; ls . ../shared ../lost)");
  EXPECT_EQ(outcome.out, "Read-only\n6.1\n.:\nmade\n\n../shared:\ntoo\n");
  const bool emulated = record()["network_interception"]["accelerator"] == "tcg";
  EXPECT_EQ(outcome.err.find("emulation") != std::string::npos, emulated);
}

TEST_F(SystemTest, VmBootsARootfsAndLeavesItUnchanged) {
  EXPECT_EQ(out(R"(mkdir -p ../root/bin; cp /bin/busybox ../root/bin/
                   pvisor run --vm --rootfs ../root --memory 256M --cpu 2 --allow a.test /bin/busybox sh -c 'wget -qO- a.test/hello; nproc'; ls ../root)"),
            "hello\n2\nbin\n");
}

TEST_F(SystemTest, VmRunsInTheBackgroundOfATerminalAndSaysWhyItFailed) {
  EXPECT_THAT(out(R"(terminal 'pvisor run --vm sleep 0.5 >log & wait $!; echo code $?' '?code 0')"),
              Not(HasSubstr("Stopped")));
  EXPECT_EQ(
      sh("pvisor run --vm sh -c 'touch up; sleep 100' & await test -e up; kill -9 $(pgrep -n qemu); wait $!")
          .code,
      125);
  EXPECT_THAT(record()["error"], HasSubstr("the VM stopped"));
}

TEST_F(SystemTest, VmNamesThePackageThatIsMissing) {
  const Outcome outcome = sh("PATH=$WORLD/prefix/bin pvisor run --vm true");
  EXPECT_EQ(outcome.code, 125);
  EXPECT_THAT(outcome.err, HasSubstr("qemu-system-x86"));
}

TEST_F(SystemTest, BadInputGivesOneLineWithThePlaceAndTheFix) {
  out(R"(printf '[[overlaynet.rules]]\nhost = "a.test"\nport = 443\n' >port.toml
         printf '[[overlaynet.rules]]\nhost = "a.test"\ntransports = ["https"]\n' >https.toml)");
  const std::vector<std::pair<std::string, std::string>> cases{
      {"--alow a.test", "did you mean --allow?"},
      {"--allow-p a.test", "unknown flag --allow-p"},
      {"--allow https://a.test/x", "--allow: a rule takes a host, not a URL; write a.test:443"},
      {"--allow --vm", "--allow needs a value"},
      {"--quiet=yes", "takes no value"},
      {"-x", "unknown flag -x"},
      {"--config port.toml", "port.toml:3: unknown key 'port' in overlaynet.rules; did you mean 'ports'?"},
      {"--config none.toml", "cannot open none.toml"},
      {"--config https.toml", "use tcp_tunnel"},
      {"--deny a.test", "--policy internet"},
      {"--strict --overlaynet proxy", "leave out one"},
      {"--vm --overlaynet proxy", "cannot serve a VM"},
      {"--memory 1G", "add --vm"},
      {"--preset nmp", "did you mean 'npm'"},
      {"--hide nothing", "name a file or folder that is there"},
      {"--timeout soon", "such as 30s"},
      {R"(--allow $'a\e[2J')", R"(\x1b)"}};
  for (const auto& [flags, message] : cases) {
    const Outcome outcome = sh("pvisor run " + flags + " -- echo started");
    EXPECT_EQ(outcome.code, 125) << flags;
    EXPECT_EQ(outcome.out, "") << flags;
    EXPECT_THAT(outcome.err, HasSubstr(message));
    EXPECT_EQ(std::ranges::count(outcome.err, '\n'), 1) << outcome.err;
  }
  EXPECT_EQ(sh("pvisor status --nonsense").code, 2);
}

TEST_F(SystemTest, PolicyCheckGivesTheVerdictAndSendsNothing) {
  const Outcome allowed =
      sh("pvisor policy check --allow a.test:443 a.test:443 --resolves-to 127.0.0.1 --resolves-to 11.77.0.10 "
         "--json");
  EXPECT_EQ(allowed.code, 0);
  EXPECT_EQ(
      Json::parse(allowed.out),
      Json::parse(
          R"j({"allowed": true, "reason": null, "rule": "a.test:443 (--allow)", "addresses": ["11.77.0.10"]})j"));
  const Outcome own_address = sh("pvisor policy check --policy internet 11.77.0.1:80");
  EXPECT_EQ(own_address.code, 1);
  EXPECT_THAT(own_address.out, HasSubstr("private-address"));
  EXPECT_EQ(dns_log(), "");
}

TEST_F(SystemTest, StatusShowsALiveRunsCurrentCounts) {
  EXPECT_EQ(out("pvisor run --allow a.test probe hold a.test 3 & await test -e open; field state; field "
                "network_interception_metrics.active_tcp_flows; stat -c %a ~/.local/state/pvisor/runs/*"),
            "running\n3\n700\n");
}

TEST_F(SystemTest, RootKeepsItsUsersAndLosesItsPowerOverTheNetwork) {
  if (as_root("user_prefix").starts_with("unshare")) GTEST_SKIP() << "the tests were not started by root";
  EXPECT_EQ(as_root("pvisor run --allow a.test sh -c 'setpriv --reuid 4242 curl -s a.test/hello; doors raw "
                    "change_route; test -w /proc/sys/kernel/core_pattern || echo no'"),
            "hello\nraw EPERM\nchange_route EPERM\nno\n");
}

}  // namespace pvisor
