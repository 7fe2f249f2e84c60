# shellcheck shell=bash
# As root: starts tinyproxy in the far namespace, where it knows one name more than the world's DNS: inner.test.
# Any other TCP to the servers is rejected, and counted in the table only_proxy.
printf 'Port 3128\nListen 11.77.0.10\nBasicAuth me pa55word\nLogLevel Connect\n' >tinyproxy.conf
printf '11.77.0.10 inner.test\n' >far-hosts
in_far sh -c 'mount --bind far-hosts /etc/hosts; exec tinyproxy -d -c tinyproxy.conf' >tinyproxy.log 2>&1 &
await nc -z 11.77.0.10 3128
nft -f - <<'END'
table ip only_proxy {
  chain output {
    type filter hook output priority 0
    ip daddr 11.77.0.0/24 tcp dport != 3128 counter reject
  }
}
END
trap 'nft delete table ip only_proxy' EXIT
export HTTPS_PROXY=http://me:pa55word@11.77.0.10:3128
