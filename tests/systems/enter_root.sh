#!/usr/bin/env bash
# enter_root.sh ROOT USER SCRIPT: as root, runs a script in another system's root, on this machine's kernel and network.
set -euo pipefail
(($$ == 1)) || exec unshare --mount --pid --fork --kill-child bash "$0" "$@"

mount --bind "$1" "$1"
cd "$1"
mount -t proc proc proc
mount --rbind /sys sys
mount --rbind /dev dev
mount -t tmpfs -o mode=0755 run run
# The tun device that users' machines have.
mknod -m 0666 run/tun c 10 200
mount --bind run/tun dev/net/tun
# The kernel gives no user namespace to a process in a chroot.
pivot_root . mnt
umount --lazy mnt
env -i LANG=C.UTF-8 NODE_EXTRA_CA_CERTS=/etc/ssl/certs/ca-certificates.crt PATH=/usr/bin:/usr/sbin \
  runuser -u "$2" -- bash -ec "cd; $3"
