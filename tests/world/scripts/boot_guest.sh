#!/bin/bash
# boot_guest.sh OPTION...: boots guest_init.sh in a plain QEMU, and prints its console. The options make a network
# called net.
set -e
kernel=$WORLD/kernel
mkdir -p initramfs/{bin,etc,proc}
cp /bin/busybox initramfs/bin/
bash "$WORLD/kit/scripts/copy_modules.sh" "$kernel" initramfs/modules virtio_pci virtio_net
cp "$WORLD/kit/scripts/guest_init.sh" initramfs/init
cp "$WORLD/kit/scripts/guest_lease.sh" initramfs/lease
(cd initramfs && find . | busybox cpio -o -H newc >../initrd)
case $(uname -m) in
  x86_64) machine=(qemu-system-x86_64 -append 'console=ttyS0 quiet panic=-1') ;;
  aarch64) machine=(qemu-system-aarch64 -machine virt -cpu cortex-a72 -append 'quiet panic=-1') ;;
esac
"${machine[@]}" -nographic -no-reboot -m 256 -kernel "$kernel"/boot/vmlinuz-* -initrd initrd \
  "$@" -device virtio-net-pci,netdev=net,romfile= </dev/null
