#!/bin/bash
# boot_guest.sh SOCKET: boots guest_init.sh in a plain QEMU whose network is that socket, and prints its console.
set -e
kernel=$WORLD/prefix/lib/pvisor/kernel
mkdir -p initramfs/{bin,etc,proc}
cp /bin/busybox initramfs/bin/
find "$kernel" -name '*.ko' -exec cp {} initramfs/ ';'
cp "$WORLD/kit/scripts/guest_init.sh" initramfs/init
cp "$WORLD/kit/scripts/guest_lease.sh" initramfs/lease
(cd initramfs && find . | busybox cpio -o -H newc >../initrd)
qemu-system-x86_64 -nographic -no-reboot -m 256 -kernel "$kernel"/boot/vmlinuz-* -initrd initrd \
  -append 'console=ttyS0 quiet panic=-1' \
  -netdev "stream,id=net,server=off,addr.type=unix,addr.path=$1" -device virtio-net-pci,netdev=net,romfile= </dev/null
