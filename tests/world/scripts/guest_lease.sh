#!/bin/busybox sh
# shellcheck shell=sh
# Applies the lease that udhcpc describes in the environment.
[ "$1" = bound ] &&
  ifconfig "${interface:?}" "${ip:?}" netmask "${subnet:?}" mtu "${mtu:?}" &&
  route add default gw "${router:?}" &&
  echo "nameserver ${dns:?}" >/etc/resolv.conf
