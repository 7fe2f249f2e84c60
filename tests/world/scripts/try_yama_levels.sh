#!/bin/bash
# As root in a VM: at each of Yama's levels, which can only be raised past 2, runs pvisor under each host driver.
# $PREFIX makes a command the user's.
modprobe -d "$WORLD/kernel" tun
chmod 666 /dev/net/tun
cd /tmp || exit
export HOME=/var/tmp/home XDG_RUNTIME_DIR='' XDG_CACHE_HOME=''
for level in 1 2 3; do
  echo $level >/proc/sys/kernel/yama/ptrace_scope
  for driver in netns seccomp; do
    echo "@@ $driver at $level"
    PVISOR_DRIVER=$driver $PREFIX pvisor run --quiet --allow a.test curl -sS a.test/hello 2>&1
  done
done
echo @@ doctor
PATH=$WORLD/prefix/bin:/usr/bin $PREFIX pvisor doctor | grep -A1 netns
