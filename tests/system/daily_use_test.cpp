#include "fixture.hpp"

namespace pvisor {

TEST_F(SystemTest, ExplainsDenialsAndSaysNothingAfterACleanRun) {
  EXPECT_EQ(sh("pvisor run --allow a.test probe echo a.test").err, "");
  const Outcome outcome = sh(R"(probe unix_listen docker.sock STREAM heard & await test -e heard
    pvisor run --allow a.test:80 --allow lan.test sh -c 'curl -s b.test; curl -s b.test; curl -s a.test:81 lan.test; probe unix_connect docker.sock; dig "\\027[2J\$(x).test" >/dev/null')");
  EXPECT_THAT(outcome.err,
              AllOf(testing::ContainsRegex("b.test +2x +not-in-allowlist"), HasSubstr("docker.sock"),
                    Not(HasSubstr("\x1b")),
                    testing::EndsWith(
                        "to allow, add: --allow b.test --allow a.test:81 --allow-private lan.test:80\n")));
}

TEST_F(SystemTest, UsesColourOnlyOnATerminalThatWantsIt) {
  EXPECT_THAT(out("terminal 'pvisor run curl -s b.test' '?add:'"), HasSubstr("\x1b[31m"));
  EXPECT_THAT(out("NO_COLOR=1 terminal 'pvisor run curl -s b.test' '?add:'"), Not(HasSubstr("\x1b[3")));
}

TEST_F(SystemTest, FailsOnADenialThatNoRuleForesaw) {
  const std::string run = "pvisor run --fail-on-deny --allow a.test --deny b.test sh -c ";
  EXPECT_EQ(sh(run + "'probe echo b.test; true'").code, 0);
  EXPECT_EQ(sh(run + "'probe echo c.test; true'").code, 123);
  EXPECT_EQ(sh(run + "'probe echo c.test; exit 5'").code, 5);
}

TEST_F(SystemTest, EndsARunThatOutlastsItsTimeout) {
  EXPECT_EQ(sh("pvisor run --timeout 200ms sh -c 'trap \"\" TERM; sleep 100'").code, 124);
  EXPECT_EQ(record()["state"], "cancelled");
}

TEST_F(SystemTest, SuggestsAPolicyThatReplaysTheRunAndNoMore) {
  const std::string work =
      " sh -c 'curl -s a.test/hello lan.test/hello 1.a.test/fast 2.a.test/fast 3.a.test/fast 4.a.test/fast; "
      "probe datagram a.test; curl -s 10.77.0.10; true'";
  const std::string first =
      out("pvisor run --policy internet --allow-private lan.test --allow a.test/udp" + work);
  const std::string suggested = out("pvisor policy suggest | tee suggested.toml");
  EXPECT_THAT(suggested, AllOf(HasSubstr("#   \"10.77.0.10:80\""),
                               HasSubstr("# \"*.a.test:80\" would stand for 4"), Not(HasSubstr("*.test"))));
  EXPECT_EQ(out("pvisor run --config suggested.toml" + work), first);
  EXPECT_EQ(
      sh("pvisor run --config suggested.toml curl -s https://a.test/hello b.test/hello 5.a.test/hello").out,
      "");
}

TEST_P(HostDrivers, TakesNewRulesWhileItRuns) {
  EXPECT_EQ(
      out(R"($RUN bash -c 'source $WORLD/kit/prelude.sh; touch up; await probe echo a.test; probe hold a.test; probe echo a.test; true' & run=$!
    await test -e up; pvisor logs --follow >followed & follower=$!; pvisor allow last a.test:7000; await test -e open; await grep -q 'allowed connect' followed
    pvisor deny last a.test; wait $run $follower; grep -c ' policy ' followed; pvisor allow last b.test 2>&1 | grep -c 'not live')"),
      "ECONNRESET\nunknown\n2\n1\n");
}

TEST_P(HostDrivers, AsksAPersonAndLooksNothingUpMeanwhile) {
  const std::string shown = out(
      R"($RUN --ask bash -c 'for name in a a b b secret secret; do probe echo $name.test; done; pvisor allow last secret.test' >results 2>&1 &
    await pvisor status; terminal 'pvisor watch' '?Allow' '?a.test:7000' '!o\n' '?Allow' '?a.test:7000' '!once\n' '?Allow' '?b.test' '!r\n' '?Allow' '?secret.test' '!d\n' '?has ended' >/dev/null
    grep -v ^pvisor results; grep -c 'no runs\|not live' results)");
  EXPECT_EQ(shown, "ping\nping\nping\nping\nECONNREFUSED\nECONNREFUSED\n1\n");
  EXPECT_THAT(dns_log(), Not(HasSubstr("secret")));
}

TEST_F(SystemTest, NoAnswerInTimeIsADenial) {
  const Outcome outcome = sh("pvisor run --ask --ask-timeout 300ms probe echo secret.test");
  EXPECT_EQ(outcome.out, "ECONNREFUSED\n");
  EXPECT_THAT(outcome.err, HasSubstr("answer with `pvisor watch"));
  EXPECT_EQ(dns_log(), "");
}

TEST_F(SystemTest, PolicyFilesOnlyNarrowAndAreNamedWhenTheyDo) {
  as_root(
      R"(mkdir /etc/pvisor; printf '[network]\ndefault_action = "allow"\ndeny = ["b.test"]\n' >/etc/pvisor/policy.toml)");
  out(R"(git init -q; mkdir -p .pvisor deep/er; printf '[network]\nallow = ["a.test", "b.test", "canary.test"]\n' >.pvisor/policy.toml)");
  EXPECT_EQ(out("cd deep/er; pvisor run --quiet --allow a.test --allow b.test --allow v6.test sh -c 'for "
                "name in a b v6 canary; do probe echo $name.test; done; true'"),
            "ping\nunknown\nunknown\nunknown\n");
  EXPECT_THAT(out("pvisor logs --denied"),
              AllOf(HasSubstr("(/etc/pvisor/policy.toml:3)"), HasSubstr("work/.pvisor/policy.toml]")));
  EXPECT_THAT(sh("pvisor policy check --policy internet v6.test:80").out,
              HasSubstr("work/.pvisor/policy.toml"));
  EXPECT_THAT(sh("chmod o+w .pvisor/policy.toml; pvisor run true").err, HasSubstr("chmod go-w"));
}

TEST_F(SystemTest, PublishesAPortOnTheHostsLoopbackOnly) {
  const std::string serve = " python3 -m http.server -d $WORLD/www -b 127.0.0.1 9010 &>/dev/null & ";
  EXPECT_EQ(out("pvisor run --publish auto" + serve +
                "await curl -sf localhost:9010/hello; ss -Hltn 'sport = 9010' | awk '{print $4}' | sort | "
                "xargs; kill $!; wait"),
            "127.0.0.1:9010 [::1]:9010\n");
  EXPECT_EQ(sh("pvisor run bash -c 'source $WORLD/kit/prelude.sh;" + serve +
               "await listening 9010; touch up; wait' & await test -e up; curl -s localhost:9010")
                .code,
            7);
}

TEST_P(HostDrivers, CarriesTwoHundredFetchesThroughAPublishedPort) {
  EXPECT_EQ(out(R"(head -c 1000000 /dev/urandom >file
    $RUN --publish 9020:9021 node -e 'const body = fs.readFileSync("file"); http.createServer((_, reply) => reply.end(body)).listen(9021)' & await curl -sf -o /dev/null localhost:9020
    curl -s --parallel --parallel-immediate --parallel-max 200 -o 'got#1' 'localhost:9020/[1-200]'; sha256sum file got* | cut -c1-64 | uniq -c | awk '{print $1}'; rm got*)"),
            "201\n");
}

TEST_F(SystemTest, DeliversAPublishedReplyThatOutlivesItsServer) {
  EXPECT_EQ(
      out(R"(pvisor run --publish 9022 python3 -c 'import socket; socket.create_server(("", 9022)).accept()[0].sendall(bytes(9000000))' &
    await listening 9022; sleep 0.5; nc -d localhost 9022 | (head -c 3000000 >/dev/null; sleep 3; wc -c); wait $!)"),
      "6000000\n");
}

TEST_F(SystemTest, WritesAPcapThatTsharkOpens) {
  EXPECT_EQ(out("pvisor run --allow a.test --pcap run.pcap curl -s a.test/hello; tshark -n -r run.pcap -Y "
                "http -T fields -e http.host -e http.response.code | xargs"),
            "hello\na.test 200\n");
}

TEST_F(SystemTest, EveryCommandHasHelpWithAnExampleAndCompletions) {
  EXPECT_EQ(
      out(R"(pvisor --help | sed -n '/^Commands/,/^$/s/^  \([a-z]\+\( [a-z]\+\)\?\)  .*/\1/p' | while read -r command; do pvisor $command --help | grep -A1 ^Example | grep -c pvisor; done | uniq -c | xargs
    share=$WORLD/prefix/share; source $share/bash-completion/completions/pvisor
    COMP_WORDS=(pvisor run --dn); COMP_CWORD=2 _pvisor pvisor --dn; echo ${COMPREPLY[@]}; COMP_WORDS=(pvisor po); COMP_CWORD=1 _pvisor pvisor po; echo ${COMPREPLY[@]}
    zsh -n $share/zsh/vendor-completions/_pvisor; fish -c "source $share/fish/vendor_completions.d/pvisor.fish; complete -C 'pvisor run --dns r'"
    pvisor policy presets | grep -c '^[a-z]'; grep -c '^\.SS' $share/man/man1/pvisor.1)"),
      "15 1\n--dns\npolicy\nreal\tWhich addresses the workload is given. Default synthetic\n11\n15\n");
}

}  // namespace pvisor
