#!/bin/bash
# As root in a VM: holds and refuses writes on the guest's kernel, on ext4. $PREFIX makes a command the user's.
modprobe -d "$WORLD/kernel" -a tun loop crc32c ext4
chmod 666 /dev/net/tun
truncate -s 32M /tmp/disk
mkfs.ext4 -q /tmp/disk
mount -o loop /tmp/disk /mnt
chmod 777 /mnt
cd /mnt || exit
# shellcheck disable=SC2016 # The inner shell expands these.
HOME=/mnt/home XDG_RUNTIME_DIR='' XDG_CACHE_HOME='' $PREFIX bash -c '
  mkdir -p home/.aws home/project/a/b; cd home/project; echo s3cret >~/.aws/credentials; echo mine >~/.bashrc
  echo @@ secrets
  pvisor run --quiet --stage sh -c "cat ~/.aws/credentials; python3 -Sc \"import os; os.rename(*\\\"az\\\")\"; mkdir ~/.npm; echo kept >~/.npm/entry"
  PVISOR_DRIVER=seccomp pvisor run cat ~/.aws/credentials
  echo @@ held; ls; pvisor apply >&2
  echo @@ applied; echo */*
  echo @@ cached; pvisor run cat ~/.npm/entry
  echo @@ changed under the broker; PVISOR_DRIVER=seccomp pvisor run change_every_way.py ~/.bashrc'
