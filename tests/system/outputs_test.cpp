#include "fixture.hpp"

namespace pvisor {

TEST_P(EveryDriver, FailsWhenItsOutputCannotBeWritten) {
  const Outcome outcome = sh("$RUN /bin/echo hi >/dev/full");
  EXPECT_NE(outcome.code, 0);
  EXPECT_THAT(outcome.err, HasSubstr("No space left on device"));
  EXPECT_EQ(record()["state"], "failed");
}

TEST_P(EveryDriver, FailsWhenItsErrorOutputCannotBeWritten) {
  EXPECT_NE(sh("$RUN sh -c 'echo hi >&2' 2>/dev/full").code, 0);
}

TEST_P(EveryDriver, FailsWhenItsOutputIsClosed) {
  const Outcome outcome = sh("$RUN /bin/echo hi >&-");
  EXPECT_NE(outcome.code, 0);
  EXPECT_THAT(outcome.err, HasSubstr("Bad file descriptor"));
}

TEST_P(EveryDriver, FailsWhenItsInputCannotBeRead) {
  const Outcome outcome = sh("$RUN cat 0>/dev/null");
  EXPECT_NE(outcome.code, 0);
  EXPECT_THAT(outcome.err, HasSubstr("Bad file descriptor"));
}

TEST_P(EveryDriver, EndsQuietlyWhenItsReaderLeaves) {
  const Outcome outcome = sh("$RUN yes | head -n1; echo ${PIPESTATUS[0]}");
  EXPECT_EQ(outcome.out, "y\n141\n");
  EXPECT_EQ(outcome.err, "");
}

TEST_F(SystemTest, EveryCommandReportsAWriteError) {
  out("pvisor run --allow a.test probe echo a.test");
  for (const std::string command :
       {"pvisor status", "pvisor logs", "pvisor list", "pvisor metrics", "pvisor policy suggest",
        "pvisor --help", "pvisor generate man", "pvisord --help", "pvisord --version"}) {
    for (const char* output : {" >/dev/full", " >&-"}) {
      const Outcome outcome = sh(command + output);
      EXPECT_NE(outcome.code, 0) << command << output;
      EXPECT_THAT(outcome.err, HasSubstr("cannot write to standard output")) << command << output;
    }
  }
}

TEST_F(SystemTest, APcapThatIsCutShortFailsTheRun) {
  const Outcome outcome =
      sh("ulimit -f 200; pvisor run --allow a.test --pcap run.pcap probe download a.test 2000000");
  EXPECT_EQ(outcome.out, "intact\n");
  EXPECT_EQ(outcome.code, 125);
  EXPECT_THAT(outcome.err, HasSubstr("run.pcap: File too large"));
}

}  // namespace pvisor
