#include "fixture.hpp"

namespace pvisor {

/// pvisor's flag, and QEMU's options.
class AttachedVmTest : public SystemTest,
                       public testing::WithParamInterface<std::pair<const char*, const char*>> {};

INSTANTIATE_TEST_SUITE_P(
    Links, AttachedVmTest,
    testing::Values(
        std::pair("--socket", "-netdev stream,id=net,server=off,addr.type=unix,addr.path=net.sock"),
        std::pair("--vhost-user",
                  "-chardev socket,id=net,path=net.sock -netdev vhost-user,id=net,chardev=net "
                  "-object memory-backend-memfd,id=memory,size=256M,share=on -machine memory-backend=memory "
                  "-global virtio-net-pci.vectors=0")));

TEST_P(AttachedVmTest, IsTheNetworkOfAQemuStartedByHand) {
  const std::string console =
      out(fmt::format(R"(pvisor attach --quiet --allow a.test:80 {} net.sock & attach=$!
    await test -S net.sock; boot_guest.sh {}; wait $attach)",
                      GetParam().first, GetParam().second));
  EXPECT_THAT(console, HasSubstr("lease of 192.0.2.2 obtained"));
  EXPECT_THAT(console, HasSubstr("hello")) << "a.test is allowed";
  EXPECT_THAT(console, HasSubstr("Connection refused")) << "the canary is denied";
  EXPECT_EQ(canary_packets(), 0);
  EXPECT_THAT(out("ls"), Not(HasSubstr("net.sock")));
  EXPECT_EQ(record()["network_interception"]["scope"], "link");
  EXPECT_EQ(record()["state"], "completed");
}

TEST_F(SystemTest, AttachFailsWhenAMonitorSpeaksAnotherProtocol) {
  for (const char* flag : {"--socket", "--vhost-user"}) {
    const Outcome outcome = sh(fmt::format(R"(pvisor attach {} net.sock & attach=$!
      await test -S net.sock; echo neither of the two | nc -NU net.sock; wait $attach)",
                                           flag));
    EXPECT_EQ(outcome.code, 125) << flag;
    EXPECT_THAT(outcome.err, HasSubstr("broke the protocol"));
  }
}

TEST_F(SystemTest, AttachesToARootlessNamespace) {
  EXPECT_EQ(out(R"(unshare -Urn bash -c 'source $WORLD/kit/prelude.sh
      touch up; await probe echo a.test; curl -s a.test/hello 11.77.0.66; true' & guest=$!
    await test -e up; pvisor attach --quiet --allow a.test --pid $guest)"),
            "hello\n");
  EXPECT_EQ(canary_packets(), 0);
}

TEST_F(SystemTest, AttachNamesTheCertificateAndThePlaceholder) {
  EXPECT_EQ(out(R"sh(source api_token.sh; unshare -Urn bash -c 'source $WORLD/kit/prelude.sh
      touch up; await grep -q TOKEN= notices; await curl -sk https://a.test/hello
      curl -sS --cacert $(grep -o "/.*pem" notices) -u user:$(sed -n "s/.*TOKEN=//p" notices) https://a.test/api/check' & guest=$!
    await test -e up; pvisor attach --secret TOKEN@a.test --pid $guest 2>notices)sh"),
            "valid\n");
}

TEST_F(SystemTest, RefusesToAttachToAProcessOnTheHostsNetwork) {
  EXPECT_THAT(sh("pvisor attach --pid $$; true").err, HasLines(1, HasSubstr("shares this network")));
}

}  // namespace pvisor
