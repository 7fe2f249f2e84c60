#include "fixture.hpp"

namespace pvisor {

TEST_P(EveryDriver, RefusesTheHostsUnixSocketsAndServesItsOwn) {
  const Outcome heard_without_pvisor =
      sh("source serve_host_sockets.sh; try_host_sockets.sh >/dev/null; sleep 0.2; sort -u heard");
  EXPECT_THAT(lines_of(heard_without_pvisor.out),
              testing::UnorderedElementsAre(EndsWith("/stream.sock"), EndsWith("/datagram.sock"),
                                            EndsWith("/late.sock"), "@abstract"));

  const Results shown(sh(R"(source serve_host_sockets.sh
    $RUN sh -c 'try_host_sockets.sh; echo @@ own sockets; probe unix_inside'
    sleep 0.2; echo @@ heard; cat heard)"));
  for (const std::string socket : {"stream", "link", "late", "abstract"})
    EXPECT_THAT(shown[socket], Not(HasSubstr("connected"))) << socket;
  EXPECT_EQ(shown["datagram"], "sent\n");
  EXPECT_EQ(shown["heard"], "");
  EXPECT_EQ(shown["own sockets"], "ok ok ok ok\n");
}

/// An SSH agent on the host, at agent.sock, that holds one key.
constexpr auto with_ssh_agent = R"(
  eval $(ssh-agent -a $PWD/agent.sock) >/dev/null; trap 'kill $SSH_AGENT_PID' EXIT
  ssh-add -q $WORLD/tls/ssh-user
)";

TEST_P(HostDrivers, GivesTheFlagThatOpensARefusedUnixSocket) {
  EXPECT_THAT(sh(std::string(with_ssh_agent) + "pvisor run ssh-add -l").err,
              HasLines(1, ContainsRegex("--allow-unix .*agent.sock")));
}

TEST_P(HostDrivers, ReachesAnSshAgentStartedInside) {
  EXPECT_THAT(
      out(std::string(with_ssh_agent) + "$RUN ssh-agent sh -c 'ssh-add -q $WORLD/tls/ssh-user; ssh-add -l'"),
      HasLines(1, HasSubstr("ED25519")));
}

TEST_P(EveryDriver, OpensOneUnixSocketOnRequestAndCallsItAWayOut) {
  EXPECT_THAT(out(std::string(with_ssh_agent) + "$RUN --allow-unix agent.sock ssh-add -l"),
              HasLines(1, HasSubstr("ED25519")));
  EXPECT_THAT(out("pvisor status"), HasLines(1, ContainsRegex("Way out.*agent.sock")));
}

TEST_P(HostDrivers, AnAllowedSocketsPathOpensNoOtherSocket) {
  const Results shown(sh(R"(probe unix_listen other.sock STREAM heard & await test -e heard
    (await test -e up; probe unix_listen allowed.sock STREAM late) &
    $RUN --allow-unix allowed.sock swap_the_allowed_socket.sh
    echo @@ heard by the other; cat heard)"));
  EXPECT_EQ(shown["the socket itself"], "connected\n");
  EXPECT_EQ(shown["a link to another"], "EACCES\n");
  EXPECT_EQ(shown["another, renamed"], "EACCES\n");
  EXPECT_EQ(shown["heard by the other"], "");
}

TEST_F(SystemTest, CarriesTcpAndRefusesUnixSocketsOnTheGuestsKernel) {
  const Results shown = results_as_root(R"(chmod -R a+rwX .
    PREFIX=$(user_prefix) pvisor run --quiet --allow a.test --vm run_host_drivers_in_a_vm.sh)");
  EXPECT_EQ(shown["kernel"], out("ls $WORLD/prefix/lib/pvisor/kernel/lib/modules"));
  for (const std::string driver : {"netns", "seccomp"}) {
    SCOPED_TRACE(driver);
    EXPECT_EQ(shown[driver + " host socket"], "EACCES\n");
    EXPECT_EQ(shown[driver + " own sockets"], "ok ok ok ok\n");
    EXPECT_EQ(shown[driver + " TCP"], "hello\n");
  }
  EXPECT_EQ(shown["heard"], "");
}

}  // namespace pvisor
