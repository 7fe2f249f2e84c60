#!/bin/bash
# PID 1 of the arm64 guest, which has no network card: runs the tests, says how that went, and powers off.
export PATH=/usr/bin:/usr/sbin LANG=C.UTF-8 GTEST_COLOR=no PVISOR_TEST_SLOWDOWN=20
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t devtmpfs dev /dev
mkdir -p /dev/pts /dev/shm
mount -t devpts -o ptmxmode=0666 pts /dev/pts
mount -t tmpfs shm /dev/shm
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin && ln -s fd/1 /dev/stdout && ln -s fd/2 /dev/stderr
chmod 1777 /tmp /var/tmp
ldconfig
modprobe -a tun veth overlay
ip link set lo up
ulimit -Hn 524288
uname -srm

build='' filter='' verdict=passed
# shellcheck disable=SC1091 # arm64.sh writes it.
source /etc/guest-job
GTEST_FILTER=$filter "$build/bin/system_tests" || verdict=failed
for program in unit_tests stack_tests; do "$build/bin/$program" --gtest_brief=1 || verdict=failed; done
echo "the guest $verdict"
busybox poweroff -f
