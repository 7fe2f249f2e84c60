#!/usr/bin/env bash
# Builds the test world, inside namespaces that world.cpp has made. Nothing here has a route to anywhere else.
#
#   this namespace   11.77.0.1, where pvisor runs
#   "far"            11.77.0.10  2a77::10  10.77.0.10   the servers: a.test and b.test, v6.test, lan.test
#                    2a78::10     the same, behind a router: routed-v6.test
#                    11.77.0.11   the mock of the model providers, under their own names
#                    11.77.0.12   drops every packet
#                    11.77.0.13   refuses every connection
#                    11.77.0.53   DNS, with a log        11.77.0.54   a VPN's DNS        11.77.0.55   DNS without EDNS
#                    11.77.0.56   DNS whose A queries fail
#                    11.77.0.66  2a77::66   the canary, whose packets are counted, as are those to port 8443
set -euo pipefail
mount -t proc proc /proc
mount -t tmpfs -o mode=0755 world "$WORLD"
cd "$WORLD"
mkdir -m 1777 cases log tls www
flock "$BUILD" cmake --install "$BUILD" --prefix prefix >/dev/null # It writes in the build folder too.
# Another build's programs, such as those with the sanitizers, may take the place of this one's.
for program in ${PROGRAMS:+bin/pvisor bin/pvisord lib/pvisor/sandbox-init}; do cp "$PROGRAMS/$program" "prefix/$program"; done
cp -r "$SOURCE/tests/world" kit
cp -r "$SOURCE/tests/bench" "$SOURCE/tests/suites" "$SOURCE/config/examples" "$SOURCE/docs" kit/
cp -L "$BUILD"/probes/* kit/probes/
for part in kernel models tools uv clients runtimes; do
  mkdir $part
  [[ ! -d $SOURCE/build/deps/$part ]] || mount --bind "$SOURCE/build/deps/$part" $part
done
chmod -R a+rX prefix kit
# shellcheck source=tests/world/prelude.sh
source kit/prelude.sh

# A system of its own: an /etc that tests may change, an empty /run, and the tun device that users' machines have.
cp -r --no-preserve=ownership /etc etc 2>/dev/null || true
rm -rf etc/resolv.conf etc/hosts etc/pvisor
echo 'nameserver 11.77.0.53' >etc/resolv.conf
printf '127.0.0.1 localhost\n::1 localhost\n11.77.0.10 in-hosts.test\n' >etc/hosts
echo "tester:x:4242:4242::$WORLD/cases:/bin/bash" >>etc/passwd
echo 'tester:x:4242:' >>etc/group
mount --bind etc /etc
mount -t tmpfs -o mode=0755 run /run
if mknod -m 0666 tun c 10 200 2>/dev/null; then mount --bind tun /dev/net/tun; fi

ip link set lo up
ip netns add far
ip link add world type veth peer world netns far
ip address add 11.77.0.1/24 dev world
ip address add 10.77.0.1/24 dev world
ip address add 2a77::1/64 dev world nodad
ip link set world up
for address in 11.77.0.{10,11,12,13,53,54,55,56,66}/24 10.77.0.10/24; do ip -n far address add "$address" dev world; done
for address in 2a77::{10,66}/64 2a78::10/128; do ip -n far address add "$address" dev world nodad; done
ip -n far link set world up
ip -n far link set lo up
ip route add 2a78::/64 via 2a77::10
in_far sysctl -q net.ipv4.ip_unprivileged_port_start=0 net.core.somaxconn=8192
sysctl -q net.ipv4.tcp_tw_reuse=1 net.ipv4.ip_local_port_range='10000 65000'
in_far nft -f - <<'END'
table inet world {
  counter canary {}
  chain input {
    type filter hook input priority 0
    ip daddr 11.77.0.12 drop
    ip daddr 11.77.0.66 counter name canary
    ip6 daddr 2a77::66 meta l4proto { tcp, udp } counter name canary
    tcp dport 8443 counter name canary
  }
}
END

providers=(api.openai.com api.anthropic.com generativelanguage.googleapis.com)
names=$(printf ',DNS:%s' a.test b.test canary.test lan.test "${providers[@]}")
key=(-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes)
openssl req -x509 "${key[@]}" -keyout tls/ca.key -out tls/ca.pem -subj /CN=world -days 2 \
  -addext keyUsage=critical,keyCertSign 2>/dev/null
openssl req -x509 "${key[@]}" -keyout tls/key.pem -out tls/server.pem -subj /CN=server -days 2 -CA tls/ca.pem -CAkey tls/ca.key \
  -addext basicConstraints=CA:false -addext "subjectAltName=${names#,}" 2>/dev/null
chmod a+r tls/*
as_user bash kit/content.sh

# shellcheck disable=SC2046 # The words are a command.
serve() { in_far $(user_prefix) "$@" >>log/servers 2>&1 & }
ulimit -n "$(ulimit -Hn)"
dnsmasq=(dnsmasq --no-daemon --conf-file=/dev/null --no-resolv --no-hosts --bind-interfaces --local-ttl=1 --local=/#/)
many=()
for last in {101..200}; do many+=("--host-record=many.test,11.77.0.$last"); done
serve "${dnsmasq[@]}" --listen-address=11.77.0.53 --log-queries --log-facility="$WORLD/log/dns" "${many[@]}" --dns-forward-max=2000 \
  --address=/a.test/b.test/11.77.0.10 "--address=$(printf /%s "${providers[@]}")/11.77.0.11" \
  --cname=alias.test,db.corp.test --host-record=db.corp.test,11.77.0.10 --host-record=canary.test,11.77.0.66 --host-record=lan.test,10.77.0.10 \
  --host-record=v6.test,2a77::10 --host-record=routed-v6.test,2a78::10 \
  --host-record=silent.test,11.77.0.12 --server=/slow.test/11.77.0.12 \
  --txt-record=a.test,hello --mx-host=a.test,b.test,5 --srv-host=_x._tcp.a.test,b.test,7000
serve "${dnsmasq[@]}" --listen-address=11.77.0.54 --address=/vpn.test/11.77.0.10
serve nginx -e stderr -p "$WORLD" -c kit/nginx.conf
serve /usr/sbin/sshd -D -e -f /dev/null -h "$WORLD/tls/ssh-host" -o ListenAddress=11.77.0.10 -o PidFile=none -o StrictModes=no \
  -o "AuthorizedKeysFile=$WORLD/tls/ssh-user.pub"
serve python3 kit/servers.py
serve /usr/bin/python3 kit/api.py
await curl -s http://a.test:8081/
await python3 kit/probes/probe echo a.test
await curl -sf http://a.test/hello
