#!/bin/busybox sh
# shellcheck shell=sh
# The init of a small guest: takes a lease, fetches from a.test and from the canary, and powers off.
busybox mount -t proc proc /proc
for module in /modules/*; do insmod "$module"; done
ifconfig eth0 up
udhcpc -q -O mtu -s /lease
wget -qO- a.test/hello
wget -qO- 11.77.0.66/hello
poweroff -f
