#include "fixture.hpp"

namespace pvisor {

TEST_F(SystemTest, IsTheNetworkOfAQemuStartedByHand) {
  const std::string console = out(R"sh(
    kernel=$WORLD/prefix/lib/pvisor/kernel; mkdir -p initramfs/{bin,etc,proc}; cp /bin/busybox initramfs/bin/
    find $kernel -name '*.ko' -exec cp {} initramfs/ ';'
    cat >initramfs/lease <<'END'
#!/bin/busybox sh
[ $1 = bound ] && ifconfig $interface $ip netmask $subnet mtu $mtu && route add default gw $router && echo nameserver $dns >/etc/resolv.conf
END
    cat >initramfs/init <<'END'
#!/bin/busybox sh
busybox mount -t proc proc /proc
for module in virtio_ring virtio virtio_pci_legacy_dev virtio_pci_modern_dev virtio_pci failover net_failover virtio_net; do insmod /$module.ko; done
ifconfig eth0 up; udhcpc -q -O mtu -s /lease; wget -qO- a.test/hello; wget -qO- 11.77.0.66/hello; poweroff -f
END
    chmod +x initramfs/{init,lease}; (cd initramfs; find . | busybox cpio -o -H newc >../initrd)
    pvisor attach --quiet --allow a.test:80 --socket net.sock & attach=$!; await test -S net.sock
    qemu-system-x86_64 -nographic -no-reboot -m 256 -kernel $kernel/boot/vmlinuz-* -initrd initrd -append 'console=ttyS0 quiet panic=-1' \
      -netdev stream,id=net,server=off,addr.type=unix,addr.path=net.sock -device virtio-net-pci,netdev=net,romfile= </dev/null
    wait $attach; test ! -e net.sock)sh");
  EXPECT_THAT(console, AllOf(HasSubstr("lease of 192.0.2.2 obtained"), HasSubstr("hello"),
                             HasSubstr("Connection refused")));
  EXPECT_EQ(canary_packets(), 0);
  EXPECT_EQ(record()["network_interception"]["scope"], "link");
  EXPECT_EQ(record()["state"], "completed");
}

TEST_F(SystemTest, AttachesToARootlessNamespaceAndRefusesOneWithANetwork) {
  EXPECT_EQ(
      out(R"(unshare -Urn bash -c 'source $WORLD/kit/prelude.sh; touch up; await probe echo a.test; curl -s a.test/hello 11.77.0.66; true' & guest=$!
                   await test -e up; pvisor attach --quiet --allow a.test --pid $guest; pvisor attach --pid $$ 2>&1 | grep -c 'shares this network')"),
      "hello\n1\n");
  EXPECT_EQ(canary_packets(), 0);
}

/// Podman as root, with the settings that it needs inside a world without systemd or cgroups of its own.
class ContainerTest : public SystemTest {
 protected:
  void SetUp() override {
    SystemTest::SetUp();
    if (as_root("user_prefix").starts_with("unshare")) GTEST_SKIP() << "the tests were not started by root";
    preamble_ = "export CONTAINERS_CONF=$HOME/containers.conf CONTAINERS_STORAGE_CONF=$HOME/storage.conf\n";
    as_root(
        R"(printf '[containers]\ndefault_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]\n[engine]\nruntime = "runc"\ncgroup_manager = "cgroupfs"\nevents_logger = "none"\n' >$CONTAINERS_CONF
      printf '[storage]\ndriver = "vfs"\nrunroot = "/run/storage"\ngraphroot = "%s/cases/storage"\n' $WORLD >$CONTAINERS_STORAGE_CONF
      mkdir -p ../root/bin; cp /bin/busybox ../root/bin/; ln -s busybox ../root/bin/sh; tar -C ../root -c . | podman import -q - localhost/tools >/dev/null)");
  }
};

TEST_F(ContainerTest, DoctorGivesPodmansVersionAndNotItsWarnings) {
  EXPECT_THAT(as_root("printf '#!/bin/sh\\necho a warning >&2; exec /usr/bin/podman \"$@\"' >podman; chmod "
                      "+x podman; PATH=$PWD:$PATH pvisor doctor"),
              testing::ContainsRegex("container +ok +Podman [0-9]"));
}

TEST_F(ContainerTest, RunsAnImageOrARootfsBehindThePolicy) {
  for (const std::string root : {"--image localhost/tools", "--rootfs ../root"}) {
    const Outcome outcome = sh(
        "echo in | SECRET=1 KEPT=2 pvisor run --quiet --executor container --pass-env KEPT --allow a.test " +
            root +
            " sh -c 'cat; echo $SECRET$KEPT >made; wget -qO- a.test/hello; wget -qO- canary.test; wget -qO- "
            "11.77.0.66; exit 7'; echo $?; cat made; podman ps -aq; ls ../root; field "
            "network_interception_metrics.policy_denied",
        world::As::root);
    EXPECT_EQ(outcome.out, "in\nhello\n7\n2\nbin\n2\n") << outcome.err;
  }
  EXPECT_EQ(canary_packets(), 0);
  EXPECT_EQ(sh("pvisor run --executor container --image localhost/tools nothing", world::As::root).code, 127);
}

TEST_F(ContainerTest, RunsUnderTheProxyAndKeepsOurStateOutOfReach) {
  EXPECT_EQ(
      as_root(
          R"(cd ~; touch .bashrc; pvisor run --executor container --image localhost/tools --overlaynet proxy --allow a.test \
                       sh -c 'wget -qO- a.test/hello; ls .local/state/pvisor/runs; touch .bashrc 2>/dev/null || echo protected'; field network_interception.strength)"),
      "hello\nprotected\ncooperative\n");
}

TEST_F(ContainerTest, IsRemovedWhenPvisorIsKilled) {
  as_root(
      R"sh(pvisor run --executor container --image localhost/tools sh -c 'touch up; sleep 100' & await test -e up; kill -9 $!; await sh -c 'test -z "$(podman ps -aq)"')sh");
  EXPECT_EQ(as_root("field state"), "interrupted\n");
}

TEST_F(ContainerTest, AttachesToOneStartedByHand) {
  EXPECT_EQ(
      as_root(
          R"(podman run -d --name box --network none localhost/tools sh -c 'for i in $(seq 300); do wget -qO- a.test/hello 2>/dev/null && break; sleep 0.1; done; wget -qO- 11.77.0.66' >/dev/null
                       pvisor attach --quiet --allow a.test --pid $(podman inspect -f '{{.State.Pid}}' box); podman logs box 2>&1 | grep -o 'hello\|refused'; podman rm -f box >/dev/null)"),
      "hello\nrefused\n");
  EXPECT_EQ(canary_packets(), 0);
}

}  // namespace pvisor
