#!/bin/sh
# As root in a VM: runs pvisor under each host driver, on the guest's kernel. $PREFIX makes a command the user's.
modprobe -d "$WORLD/kernel" tun
chmod 666 /dev/net/tun
echo @@ kernel
uname -r
cd /tmp || exit
probe unix_listen /tmp/host.sock STREAM heard &
until test -e heard; do sleep 0.1; done
chmod 666 host.sock
for driver in netns seccomp; do
  HOME=/var/tmp/$driver XDG_RUNTIME_DIR='' PVISOR_DRIVER=$driver $PREFIX pvisor run --quiet --allow a.test sh -c "
    echo @@ $driver host socket; probe unix_connect host.sock
    echo @@ $driver own sockets; probe unix_inside
    echo @@ $driver TCP; curl -s a.test/hello"
done
echo @@ heard
cat heard
