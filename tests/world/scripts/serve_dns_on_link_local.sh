# shellcheck shell=bash
# As root: makes the host's only name server one at a link-local address. It knows near.test.
ip -n far address add fe80::53/64 dev world nodad
trap 'ip -n far address del fe80::53/64 dev world' EXIT
echo 'nameserver fe80::53%world' >/etc/resolv.conf
in_far dnsmasq --no-daemon --conf-file=/dev/null --bind-interfaces --listen-address=fe80::53 \
  --address=/near.test/11.77.0.10 2>log &
await getent hosts near.test
