#!/bin/bash
# boot_guest.sh SOCKET: boots guest_init.sh in a plain QEMU whose network is that socket, and prints its console.
set -e
kernel=$WORLD/kernel
mkdir -p initramfs/{bin,etc,proc,modules}
cp /bin/busybox initramfs/bin/
place=10
for module in $(modprobe -d "$kernel" -S "$(ls "$kernel/lib/modules")" --show-depends -a virtio_pci virtio_net |
  awk '$1 == "insmod" && !seen[$2]++ {print $2}'); do
  place=$((place + 1))
  xz -dcf "$module" | zstd -dcf >initramfs/modules/$place
done
cp "$WORLD/kit/scripts/guest_init.sh" initramfs/init
cp "$WORLD/kit/scripts/guest_lease.sh" initramfs/lease
(cd initramfs && find . | busybox cpio -o -H newc >../initrd)
case $(uname -m) in
  x86_64) machine=(qemu-system-x86_64 -append 'console=ttyS0 quiet panic=-1') ;;
  aarch64) machine=(qemu-system-aarch64 -machine virt -cpu cortex-a72 -append 'quiet panic=-1') ;;
esac
"${machine[@]}" -nographic -no-reboot -m 256 -kernel "$kernel"/boot/vmlinuz-* -initrd initrd \
  -netdev "stream,id=net,server=off,addr.type=unix,addr.path=$1" -device virtio-net-pci,netdev=net,romfile= </dev/null
