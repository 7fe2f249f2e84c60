#include "fixture.hpp"

namespace pvisor {

TEST_F(SystemTest, RunsAtOnceEachGetTheirOwnRecord) {
  const Results shown =
      results(R"(for n in 1 2 3 4; do pvisor run --name n$n --report $n.json sh -c "exit $n" & done; wait
    for n in 1 2 3 4; do echo @@ report $n; cat $n.json; echo @@ status $n; pvisor status --json n$n; done)");
  for (const int number : {1, 2, 3, 4}) {
    const Json report = Json::parse(shown[fmt::format("report {}", number)]);
    EXPECT_EQ(report["exit_code"], number);
    EXPECT_EQ(report, Json::parse(shown[fmt::format("status {}", number)]));
  }
}

TEST_F(SystemTest, AWorkloadCannotSteerOrForgeTheReport) {
  EXPECT_EQ(out("echo mine >../mine; pvisor run --report report.json ln -s ../mine report.json; cat ../mine"),
            "mine\n");
  EXPECT_EQ(Json::parse(out("cat report.json"))["exit_code"], 0);
}

TEST_F(SystemTest, AReportThatCannotBeWrittenStopsTheRunFirst) {
  const Outcome outcome = sh("pvisor run --report missing/report.json echo started");
  EXPECT_EQ(outcome.code, 125);
  EXPECT_EQ(outcome.out, "");
  EXPECT_THAT(outcome.err, HasSubstr("missing"));
}

TEST_P(EveryDriver, EnvSetsAVariableWhoseValueIsNotRecorded) {
  EXPECT_EQ(out("$RUN --env 'MY_TOKEN=made up,=' printenv MY_TOKEN"), "made up,=\n");
  EXPECT_THAT(record().dump(), Not(HasSubstr("made up")));
}

TEST_P(HostDrivers, PassFdKeepsThatSocketAlone) {
  EXPECT_EQ(out(R"(exec 7<>/dev/tcp/a.test/7000 8<>/dev/tcp/a.test/7000
    $RUN --pass-fd 7 bash -c 'echo kept >&7; head -1 <&7; echo kept >&8 || echo closed')"),
            "kept\nclosed\n");
  EXPECT_THAT(out("pvisor status"), HasSubstr("descriptor 7 (--pass-fd)"));
  EXPECT_THAT(sh("$RUN --pass-fd 9 true").err, HasSubstr("9"));
}

TEST_P(EveryDriver, SshAgentOpensTheAgentAndNoKeyFile) {
  const Results shown =
      results(R"sh(mkdir -p ~/.ssh; ssh-keygen -qt ed25519 -N '' -C made-up -f ~/.ssh/id_ed25519
    eval "$(ssh-agent -a ~/agent)" >/dev/null; trap 'kill $SSH_AGENT_PID' EXIT; ssh-add -q ~/.ssh/id_ed25519
    echo @@ flag; $RUN --ssh-agent sh -c 'ssh-add -l; cat ~/.ssh/id_ed25519; true'
    printf '[overlaynet]\nallow_unix = ["$SSH_AUTH_SOCK"]\n' >agent.toml
    echo @@ variable; $RUN --config agent.toml ssh-add -l)sh");
  EXPECT_THAT(shown["flag"], AllOf(HasSubstr("made-up"), Not(HasSubstr("PRIVATE KEY"))));
  EXPECT_THAT(shown["variable"], HasSubstr("made-up"));
}

TEST_F(SystemTest, AnUnsetVariableInAPathIsAnError) {
  EXPECT_THAT(
      sh(R"(printf '[overlaynet]\nallow_unix = ["$NOT_SET"]\n' >c.toml; pvisor run --config c.toml true)")
          .err,
      HasSubstr("NOT_SET"));
}

TEST_F(SystemTest, ClearEnvKeepsWhatSaysWhomToTrust) {
  EXPECT_THAT(
      out("SSL_CERT_FILE=/a NODE_EXTRA_CA_CERTS=/b OTHER=c pvisor run --clear-env env"),
      AllOf(HasSubstr("SSL_CERT_FILE=/a"), HasSubstr("NODE_EXTRA_CA_CERTS=/b"), Not(HasSubstr("OTHER"))));
}

TEST_P(HostDrivers, AProgramAnswersQuestions) {
  const Results shown =
      results(R"sh($RUN --name job --ask sh -c 'probe echo a.test; probe echo b.test; true' >got &
    await pvisor status job; echo @@ lines
    pvisor watch --json job | while read -r line; do
      echo "$line"; [[ $line == *'"type":"question"'* && $line =~ \"id\":([0-9]+) ]] || continue
      pvisor answer job ${BASH_REMATCH[1]} $([[ $line == *a.test* ]] && echo once || echo deny)
    done
    wait; echo @@ got; cat got)sh");
  EXPECT_EQ(shown["got"], "ping\nECONNREFUSED\n");
  Strings questions;
  for (const std::string& line : lines_of(shown["lines"])) {
    const Json json = Json::parse(line);
    EXPECT_EQ(json["schema_version"], 1);
    if (json["type"] != "question") continue;
    questions.push_back(json["target"]);
    EXPECT_THAT(json["asked_by"].get<std::string>(), HasSubstr("probe"));
  }
  EXPECT_THAT(questions, ElementsAre("a.test:7000", "b.test:7000"));
  EXPECT_EQ(Json::parse(lines_of(shown["lines"]).back())["type"], "ended");
}

TEST_F(SystemTest, MarkdownShowsAWorkloadsTextAsText) {
  EXPECT_THAT(out("pvisor run --allow a.test sh -c 'probe echo a.test # <img> [x](y) | z' >&2; pvisor status "
                  "--markdown"),
              AllOf(HasSubstr("| TARGET | ALLOWED |"), HasSubstr("&#60;img&#62; &#91;x&#93;(y) &#124; z")));
}

TEST_F(SystemTest, ThePythonAndNodeRecipesWork) {
  out("code_block.sh automation.md python >drive.py; code_block.sh automation.md js >drive.mjs");
  for (const std::string program : {"python3 drive.py", "node drive.mjs"}) {
    EXPECT_EQ(out(program + " a.test 'probe echo a.test >/tmp/got' 'cat /tmp/got' 'probe echo 11.77.0.10'"),
              "ping\nECONNREFUSED\ndenied: 1\n")
        << program;
  }
}

TEST_F(SystemTest, TheGitHubActionsRecipeGoesFromAuditToEnforcement) {
  const Results shown = results(R"sh(export GITHUB_STEP_SUMMARY=$PWD/../summary
    steps() { code_block.sh automation.md yaml $1 | sed -n 's/^    //p' | bash -e; }
    printf 'test:\n\t@probe echo a.test\n' >Makefile; echo @@ audit; steps 1
    sed -n '/^~~~toml/,/^~~~$/{/^~~~/!p}' ../summary >pvisor.toml
    printf '\t@probe echo b.test || true\n' >>Makefile; echo @@ enforced; steps 2
    echo @@ summary; cat ../summary)sh");
  EXPECT_EQ(shown["audit"], "ping\n");
  EXPECT_EQ(shown["enforced"], "ping\nunknown\n");
  EXPECT_THAT(shown["summary"], HasSubstr("not-in-allowlist"));
}

TEST_F(SystemTest, NothingIsWrittenThroughALinkInTheProject) {
  out("echo '# mine' >~/mine; ln -s ~/mine file; ln -s ~ folder; pvisor run --allow a.test probe echo "
      "a.test");
  for (const std::string command :
       {"policy suggest --update file", "run --pcap file true", "run --report folder/mine true"})
    EXPECT_THAT(sh("pvisor " + command).err, HasSubstr("a workload could have made the link")) << command;
  EXPECT_EQ(out("pvisor run --report file true; cat ~/mine"), "# mine\n");
}

TEST_F(SystemTest, TheReportGoesToTheFolderThatHasItsNameAtTheEnd) {
  EXPECT_EQ(
      Json::parse(out(
          "mkdir out; pvisor run --report out/r sh -c 'mv out old; mkdir out; echo {} >out/r'; cat out/r"))
          ["exit_code"],
      0);
}

}  // namespace pvisor
