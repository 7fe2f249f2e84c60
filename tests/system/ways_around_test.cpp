#include "fixture.hpp"

namespace pvisor {

TEST_P(EveryDriver, CutsAnotherTenantsNameBeforeTheServerHasIt) {
  out(R"(cat >tenant <<'END'
probe send_pieces a.test 'GET / HTTP/1.1\r\nHost: b.test\r\n\r\n'
probe send_pieces a.test '\r\nGET http://b.test/ HTTP/1.1\r\nHost: a.test\r\n\r\n'
probe send_pieces a.test 'GET / HTTP/1.1\r\nHost: a.test\r\n\r\n' 'GET / HTTP/1.1\r\nHost: b.test\r\n\r\n'
curl -s --connect-to b.test:443:a.test:443 https://b.test/hello || echo cut
curl -s --http2-prior-knowledge -H Host:b.test http://a.test:81/hello || echo cut
END)");
  EXPECT_EQ(out("sh tenant; grep -c b.test $WORLD/log/overheard; : >$WORLD/log/overheard"),
            "1\n1\n2\nhello\nhello\n3\n");
  EXPECT_EQ(sh("$RUN --allow a.test sh tenant; grep -c b.test $WORLD/log/overheard").out,
            "0\n0\n1\ncut\ncut\n0\n");
  EXPECT_EQ(out("pvisor logs --denied | grep -c 'name  *b.test.*name-mismatch'"), "5\n");
}

TEST_P(HostDrivers, DelaysNoHonestProtocol) {
  EXPECT_EQ(out(R"($RUN --allow a.test sh -c '
    bash -c "head -n1 </dev/tcp/a.test/7004"
    curl -s -w "%{http_version}\n" --http2 https://a.test/hello; curl -s --http2-prior-knowledge http://a.test:81/hello
    node --no-warnings --experimental-websocket -e "
      const socket = new WebSocket(\"ws://a.test:7007\"); socket.onopen = () => socket.send(\"GET frame\")
      socket.onmessage = (event) => { console.log(event.data); process.exit() }"')"),
            "220 ready\nhello\n2\nhello\nGET frame\n");
}

constexpr auto host_sockets = R"(
  rm -f heard *.sock up
  serve() { probe unix_listen $1 $2 heard & await sh -c "ss -Hxa | grep -qF $1"; }
  serve $PWD/stream.sock STREAM; serve $PWD/datagram.sock DGRAM; serve @abstract STREAM; ln -s stream.sock link.sock
  (await test -e up; serve $PWD/late.sock STREAM; touch late; wait) &
  tries='touch up; until test -e late; do sleep 0.1; done; rm late
         for path in $PWD/stream.sock link.sock late.sock @abstract; do probe unix_connect $path; done; probe unix_send datagram.sock'
)";

TEST_P(EveryDriver, RefusesTheHostsUnixSocketsAndServesItsOwn) {
  EXPECT_EQ(
      sh(std::string(host_sockets) + R"(sh -c "$tries" >/dev/null; sleep 0.2; sort -u heard | wc -l)").out,
      "4\n");
  const std::string shown =
      sh(std::string(host_sockets) + R"($RUN sh -c "$tries; probe unix_inside"; sleep 0.2; cat heard)").out;
  EXPECT_THAT(shown, AllOf(Not(HasSubstr("connected")), testing::EndsWith("sent\nok ok ok ok\n")));
}

TEST_P(HostDrivers, OpensOneUnixSocketOnRequest) {
  EXPECT_EQ(
      out(R"(eval $(ssh-agent -a $PWD/agent.sock) >/dev/null; trap 'kill $SSH_AGENT_PID' EXIT; ssh-add -q $WORLD/tls/ssh-user
                   pvisor run ssh-add -l 2>&1 | grep -o -- '--allow-unix .*agent.sock' | wc -l
                   $RUN ssh-agent sh -c 'ssh-add -q $WORLD/tls/ssh-user; ssh-add -l' | grep -c ED25519
                   $RUN --allow-unix agent.sock ssh-add -l | grep -c ED25519; pvisor status | grep -c 'Way out.*agent.sock')"),
      "1\n1\n1\n1\n");
}

TEST_P(HostDrivers, AnAllowedSocketsPathOpensNoOtherSocket) {
  EXPECT_EQ(sh(R"(probe unix_listen other.sock STREAM heard & await test -e heard
    (await test -e up; probe unix_listen allowed.sock STREAM late) &
    $RUN --allow-unix allowed.sock sh -c 'touch up; until test -e late; do sleep 0.1; done; probe unix_connect allowed.sock
      ln -sf other.sock allowed.sock; probe unix_connect allowed.sock; mv other.sock allowed.sock; probe unix_connect allowed.sock'; cat heard)")
                .out,
            "connected\nEACCES\nEACCES\n");
}

TEST_F(SystemTest, ALinkLeftByOneRunNeitherWeakensTheNextNorShowsHiddenFiles) {
  EXPECT_EQ(
      out(R"(pvisor run true; ln -s ~/.local/state/pvisor/runs/2* ~/.kshrc; ln -s / ~/.cshrc; mkdir ~/.ssh; touch ~/.ssh/config; chmod u-w ~
    pvisor run sh -c 'cat ~/.kshrc/run.json; chmod u+w ~; mv ~/.ssh ~/moved || echo pinned' 2>/dev/null; field network_interception.driver)"),
      "pinned\nlinux-netns\n");
}

TEST_P(LinkDrivers, HidesAFileAgainAfterAnEditorHasSavedIt) {
  EXPECT_EQ(
      out(R"(echo old >token; $RUN --hide token sh -c 'touch up; until test -e saved; do sleep 0.1; done; cat token; echo read' 2>/dev/null &
                   await test -e up; echo new >fresh; mv fresh token; sleep 0.3; touch saved; wait $!)"),
      "read\n");
}

TEST_F(SystemTest, HidesFilesAgainThatAreReplacedInABurst) {
  EXPECT_EQ(out(R"sh(cat >burst.py <<'END'
import glob, os, sys, time
names = glob.glob("token*")
for turn in range(20):
    for name in names: open("." + name, "w").write("secret")
    for name in reversed(names): os.rename("." + name, name)
    deadline = time.time() + 10
    while open(sys.argv[1]).read().count("/token") < len(names): assert time.time() < deadline
END
    touch token{1..40}; pvisor run $(printf -- '--hide %s ' token*) sh -c 'touch up; exec sleep 300' 2>/dev/null &
    await test -e up; python3 burst.py /proc/$(pgrep -P $! -x sandbox-init)/mountinfo; echo hidden)sh"),
            "hidden\n");
}

TEST_F(SystemTest, CarriesTcpAndRefusesUnixSocketsOnLinuxSixOne) {
  as_root("chmod -R a+rwX .");
  const std::string shown = as_root(R"sh(cat >inside <<'END'
insmod $WORLD/kit/tun.ko; chmod 666 /dev/net/tun; uname -r | cut -c1-3; cd /tmp
probe unix_listen /tmp/host.sock STREAM heard & until test -e heard; do sleep 0.1; done; chmod 666 host.sock
for driver in netns seccomp; do
  HOME=/tmp/$driver XDG_RUNTIME_DIR= PVISOR_DRIVER=$driver $PREFIX pvisor run --quiet --allow a.test \
    sh -c 'probe unix_connect host.sock; probe unix_inside; curl -s a.test/hello'
done
cat heard
END
    PREFIX=$(user_prefix) pvisor run --quiet --allow a.test --vm sh inside)sh");
  EXPECT_EQ(shown, "6.1\nEACCES\nok ok ok ok\nhello\nEACCES\nok ok ok ok\nhello\n");
}

TEST_P(EveryDriver, ClosesTheSideDoorsOfTheNetwork) {
  const std::string doors = "sendto sendmsg sendmmsg fast_open ipv6 mapped_ipv6 inherited";
  const std::string inherit = "exec 7<>/dev/udp/11.77.0.10/9;";
  for (const std::string_view door : split(doors, " ")) {
    sh(inherit + "doors " + std::string(door));
    EXPECT_GT(canary_packets(), 0) << door;
  }
  preamble_ += inherit;
  EXPECT_THAT(
      expect_contained("$RUN --allow a.test", "sh -c 'doors mptcp " + doors + "; musl-probe other-abi'").out,
      HasSubstr("inherited EBADF"));
}

TEST_P(HostDrivers, DeniesTheOtherSideDoors) {
  const std::string outsider = "sleep 100 & export OUTSIDER=$!;";
  EXPECT_EQ(out(outsider + "doors read_outside read_parent"), "read_outside went\nread_parent went\n");
  const std::string shown = out(outsider +
                                "$RUN doors io_uring raw packet vsock join_network change_route "
                                "trace_outside read_outside read_parent type_into_terminal");
  EXPECT_THAT(shown, AllOf(Not(HasSubstr("went")), HasSubstr("io_uring ENOSYS"),
                           HasSubstr("vsock EAFNOSUPPORT"), HasSubstr("type_into_terminal EPERM")));
  EXPECT_EQ(sh("$RUN musl-probe other-abi").code, 128 + SIGSYS);
  EXPECT_EQ(sh("$RUN unshare -Urn true").code == 0, !under_broker());
  const Outcome nested = sh("$RUN env PVISOR_RUN_HOME=$PWD/inner XDG_RUNTIME_DIR= pvisor run true");
  EXPECT_EQ(nested.code, 125);
  EXPECT_THAT(nested.err, HasSubstr("under a seccomp supervisor already"));
}

TEST_P(HostDrivers, RefusesASocketAsAStandardStream) {
  const Outcome outcome = sh("$RUN echo started </dev/udp/11.77.0.10/9");
  EXPECT_EQ(outcome.code, 125);
  EXPECT_THAT(outcome.err, HasSubstr("standard input is a socket"));
}

TEST_P(HostDrivers, ConnectsNoSocketThatWasPassedIn) {
  out(R"sh(cat >pass.py <<'END'
import socket, subprocess, sys
ours, theirs = socket.socketpair()
outside = socket.socket()
socket.send_fds(ours, [b"x"], [outside.fileno()])
subprocess.run([*sys.argv[1:], "python3", "-c", """import socket
socket.socket(fileno=socket.recv_fds(socket.socket(fileno=0), 1, 1)[1][0]).connect(("11.77.0.66", 80))"""], stdin=theirs)
END
python3 pass.py)sh");
  EXPECT_GT(canary_packets(), 0);
  EXPECT_THAT(sh("python3 pass.py $RUN").err, HasSubstr("Errno"));
  EXPECT_EQ(canary_packets(), 0);
}

TEST_P(HostDrivers, CannotBeRacedByAnotherThread) {
  const std::string host_socket =
      "rm -f heard host.sock; probe unix_listen host.sock STREAM heard & await test -e heard;";
  EXPECT_NE(out(host_socket + "musl-probe race host.sock 100000 >/dev/null; cat heard"), "");
  EXPECT_GT(canary_packets(), 0);
  sh("sleep 1.5");  // Its half-open connections are still being reset.
  canary_packets();
  EXPECT_EQ(out(host_socket + "$RUN musl-probe race host.sock 100000; cat heard"), "100000\n");
  EXPECT_EQ(canary_packets(), 0);
}

TEST_P(LinkDrivers, KeepsPvisorsOwnStateOutOfReach) {
  EXPECT_EQ(
      out(R"(cd ~; mkdir -p .pvisor .config/pvisor; touch run.toml; printf '[network]\ndefault_action = "allow"\n' | tee .pvisor/policy.toml >.config/pvisor/policy.toml
    start_daemon; pvisor run true
    $RUN --config run.toml sh -c 'ls -A .local/state/pvisor/runs; ls -A $XDG_RUNTIME_DIR/pvisor
      for file in run.toml .pvisor/policy.toml .config/pvisor/policy.toml .local/state/pvisor/runs/x; do (: >$file || mv $file moved) && echo changed $file; done
      for folder in .pvisor .config .local/state; do mv $folder moved && echo moved $folder; done; echo tried' 2>/dev/null)"),
      "tried\n");
  EXPECT_EQ(record()["network_interception"]["own_state"], true);
}

TEST_F(SystemTest, ProtectsFilesThatRunLaterAndLeavesNoPlaceholders) {
  EXPECT_EQ(
      out(R"(git init -q; mkdir -p ~/.ssh ~/.config/{autostart,systemd/user} ~/dotfiles; touch ~/{.bashrc,.npmrc,.ssh/config,dotfiles/zshrc} env.txt
    ln -s dotfiles/zshrc ~/.zshrc; export GITHUB_ENV=$PWD/env.txt; pvisor run true; before=$(find ~ . -not -path '*/runs/*')
    pvisor run sh -c 'for file in ~/.bashrc ~/.zshrc ~/.npmrc ~/.ssh/config ~/.config/autostart/x ~/.config/systemd/user/x .git/hooks/pre-commit env.txt; do
        (echo x >>$file || rm $file || mv $file moved) && echo changed $file; done
      for folder in ~/.ssh ~/dotfiles .git; do mv $folder $folder.old && echo moved $folder; done
      touch ~/.ssh/known_hosts && ln ~/.ssh/known_hosts linked && rm ~/.ssh/known_hosts linked && echo tried' 2>/dev/null
    diff <(echo "$before") <(find ~ . -not -path '*/runs/*'))"),
      "tried\n");
  EXPECT_EQ(record()["network_interception"]["startup_files"], true);
}

TEST_F(SystemTest, ProtectsHidesAndLiftsOnRequest) {
  EXPECT_EQ(out(R"(mkdir -p kept/open secrets; echo secret | tee secrets/key >token; touch ~/.bashrc
    SECRET=1 KEPT=2 pvisor run --protect kept --writable kept/open --hide secrets --hide token --writable ~/.bashrc --clear-env --pass-env KEPT \
      sh -c 'cat token secrets/key; touch kept/x kept/open/y; echo lifted >~/.bashrc; echo $SECRET$KEPT' 2>/dev/null; find kept -type f; cat ~/.bashrc)"),
            "2\nkept/open/y\nlifted\n");
}

TEST_F(SystemTest, SaysSoWhenAProtectedFileIsReplacedFromAnotherNamespace) {
  const Outcome outcome = sh(R"(touch ~/.bashrc
    pvisor run bash -c 'source $WORLD/kit/prelude.sh; touch up; await test -s ~/.bashrc; await mountpoint ~/.bashrc; echo x >>~/.bashrc' &
    await test -e up; echo new >fresh; mv fresh ~/.bashrc; wait $!; cat ~/.bashrc)");
  EXPECT_EQ(outcome.out, "new\n");
  EXPECT_THAT(outcome.err, HasSubstr(".bashrc was replaced during the run"));
  EXPECT_EQ(record()["network_interception"]["startup_files"], false);
}

}  // namespace pvisor
