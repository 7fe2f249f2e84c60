#include "fixture.hpp"

namespace pvisor {

TEST_F(SystemTest, SystemdAcceptsTheUnits) {
  EXPECT_EQ(
      out("systemd-analyze --user --man=no verify $WORLD/prefix/share/systemd/user/pvisord.{socket,service}"),
      "");
}

TEST_F(SystemTest, TheDaemonStartsBySocketActivationAndNotifies) {
  EXPECT_EQ(out(R"(source activate_by_socket.sh
                   pvisor run --allow a.test probe echo a.test; await test -s notified)"),
            "ping\n");
  EXPECT_EQ(record()["engine"], "shared");
}

TEST_F(SystemTest, TellsAServiceManagerAtAnAbstractAddress) {
  EXPECT_EQ(out(R"(probe unix_listen @manager DGRAM notified & await test -e notified
    NOTIFY_SOCKET=@manager start_daemon; kill $daemon; await grep -q STOPPING notified; cat notified)"),
            "READY=1STOPPING=1");
}

TEST_F(SystemTest, DecisionsReachTheJournalAsFields) {
  const std::string entries = as_root(R"(source mock_journal.sh; start_journalled_daemon
    as_user pvisor run probe echo b.test || true; await grep -q RULE entries; cat entries)");
  EXPECT_THAT(entries, HasSubstr("PVISOR_HOST=b.test\n"));
  EXPECT_THAT(entries, HasSubstr("PVISOR_REASON=not-in-allowlist\n"));
}

TEST_F(SystemTest, LogsToItsOwnStreamWhenTheJournalsWasOnlyInherited) {
  EXPECT_EQ(as_root(R"(source mock_journal.sh; start_journalled_daemon 1:1
    as_user pvisor run probe echo b.test >/dev/null || true; await grep -q 'Z info .* b.test' log; cat entries)"),
            "");
}

TEST_F(SystemTest, AJournalThatHasStalledHoldsUpNoRun) {
  EXPECT_EQ(as_root(R"(source mock_journal.sh; kill -STOP $journal; start_journalled_daemon
    as_user pvisor run --quiet --timeout 20 --allow a.test --allow '*.a.test' probe junk_names 500)"),
            "ping ping\n");
  EXPECT_EQ(record()["engine"], "shared");
}

}  // namespace pvisor
