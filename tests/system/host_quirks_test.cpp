#include "fixture.hpp"

namespace pvisor {

TEST_P(EveryDriver, ResolvesANameByAPodsSearchList) {
  as_root(
      "printf '%s\n' 'nameserver 11.77.0.53' 'search svc.cluster.local test' 'options ndots:5' "
      ">/etc/resolv.conf");
  EXPECT_EQ(out("$RUN --allow db.corp probe echo db.corp"), "ping\n");
  EXPECT_EQ(counters()["policy_denied"], 0);
}

TEST_P(HostDrivers, ADeniedNameIsOneDenialWhateverTheSearchList) {
  as_root(
      "printf '%s\n' 'nameserver 11.77.0.53' 'search svc.cluster.local test' 'options ndots:5' "
      ">/etc/resolv.conf");
  for (const std::string name : {"other.example", "b.test"}) {
    EXPECT_THAT(sh("pvisor run probe echo " + name).err, EndsWith("add: --allow " + name + "\n"));
    EXPECT_EQ(counters()["policy_denied"], 1) << name;
  }
}

TEST_P(EveryDriver, GivesTheCanonicalNameOfAnAlias) {
  EXPECT_EQ(out(R"sh($RUN --allow alias.test python3 -c 'from socket import *
print(getaddrinfo("alias.test", 80, flags=AI_CANONNAME)[0][3])')sh"),
            "db.corp.test\n");
}

TEST_P(HostDrivers, PassiveFtpIsToldToAskForRealAddresses) {
  const Outcome outcome =
      sh(R"(in_far /usr/bin/python3 -m pyftpdlib -i 11.77.0.10 -p 21 -d $WORLD/www &>/dev/null &
    await nc -z 11.77.0.10 21; fetch='wget -qO- --tries=1 ftp://a.test/hello'
    pvisor run --allow a.test $fetch; pvisor run --allow a.test --dns real $fetch)",
         world::As::root);
  EXPECT_THAT(outcome.err, EndsWith("add: --dns real\n"));
  EXPECT_EQ(outcome.out, "hello\n");
}

TEST_P(HostDrivers, AServerOnTheHostsLocalhostIsADenialWithItsFlag) {
  EXPECT_THAT(sh("source serve_on_localhost.sh; pvisor run curl -s 127.0.0.1:9001 127.0.0.1:9009").err,
              ContainsRegex("add: --allow (localhost|127.0.0.1):9001\n$"));
}

TEST_P(HostDrivers, AnAllowedAliasOfLoopbackLeadsInsideFirst) {
  as_root("echo 127.0.0.1 app.test >>/etc/hosts");
  EXPECT_EQ(out(R"(source serve_on_localhost.sh; echo inside >hello
    $RUN --allow-private app.test sh -c 'python3 -m http.server 9008 >/dev/null 2>&1 &
      curl -s --retry 20 --retry-all-errors --retry-delay 1 app.test:9008/hello; curl -s app.test:9001/hello')"),
            "inside\nhello\n");
}

TEST_P(HostDrivers, KeepsAListenerThatWaitsInAMessage) {
  EXPECT_EQ(out(R"sh($RUN python3 -c 'from socket import *; import time
left, right = socketpair()
with create_server(("127.0.0.1", 0)) as server: send_fds(left, [b"x"], [server.fileno()])
time.sleep(2.5)
server = socket(fileno=recv_fds(right, 1, 1)[1][0])
create_connection(server.getsockname()).send(b"kept"); print(server.accept()[0].recv(9).decode())')sh"),
            "kept\n");
}

TEST_P(HostDrivers, AUnixDatagramSocketCannotBeAimedAndSaysSoAtOnce) {
  EXPECT_EQ(out(R"sh($RUN python3 -c 'from socket import *
server, client = socket(AF_UNIX, SOCK_DGRAM), socket(AF_UNIX, SOCK_DGRAM); server.bind("s")
try: client.sendto(b"x", "s")
except OSError as error: print(error.strerror)')sh"),
            "Transport endpoint is not connected\n");
}

TEST_P(HostDrivers, FewConnectsBreakUnderSignals) {
  const std::string shown = out("$RUN --allow a.test connect_under_signals.py");
  const auto counts = split(shown, " \n");
  EXPECT_LE(5 * parse_number(counts.at(0)).value(), parse_number(counts.at(1)).value())
      << "broken, and signals: " << shown;
}

TEST_P(HostDrivers, FakerootUnpacksRootsFiles) {
  if (under_broker() && !started_by_root())
    GTEST_SKIP() << "a user's world has no root, so fakeroot fails there without pvisor too";
  EXPECT_EQ(out(R"(touch file; tar cf root.tar --owner 0 --group 0 file; rm file
    $RUN fakeroot sh -c 'tar xf root.tar && stat -c %u file')"),
            "0\n");
  if (!started_by_root()) return;
  EXPECT_THAT(sh("$RUN chgrp 4300 file").err, HasSubstr("Operation not permitted"));
}

TEST_F(SystemTest, AnUnusableHomeOrFolderIsNamedWithItsRemedy) {
  EXPECT_THAT(sh("HOME=/proc/none pvisor run true").err, HasSubstr("set HOME"));
  EXPECT_THAT(sh("mkdir gone; cd gone; rmdir ../gone; pvisor run true").err,
              HasSubstr("the current directory has been removed; change"));
  EXPECT_THAT(sh("mkdir -m 0 theirs; XDG_CONFIG_HOME=$PWD/theirs/config pvisor run true").err,
              ContainsRegex("may not look into .*/theirs,.*set XDG_CONFIG_HOME"));
  EXPECT_THAT(sh("mkdir -p shut/in; cd shut/in; chmod 0 ..; pvisor run true; chmod 700 ~/../work/shut").err,
              ContainsRegex("may not look into .*/shut,.*run from another folder"));
}

TEST_P(HostDrivers, A32BitProgramIsToldToUseAVm) {
  out("make_32_bit_program.py old");
  if (sh("./old").code != 0) GTEST_SKIP() << "this kernel runs no 32-bit programs";
  EXPECT_THAT(sh("pvisor run ./old").err, ContainsRegex("32-bit.*--vm"));
}

}  // namespace pvisor
