#!/usr/bin/env bash
# Runs as the world's root: starts what only the benchmarks need, and then bench.py as an ordinary user.
# shellcheck source=tests/world/prelude.sh
source "$WORLD/kit/prelude.sh"
ip route add default via 11.77.0.13 # pasta needs one, and takes its address for its own. The far namespace forwards nothing.
truncate -s 100G "$WORLD/www/endless"
sysctl -q net.ipv4.ip_unprivileged_port_start=0 # For the bare relay.
ulimit -n "$(ulimit -Hn)"
for port in {5201..5208}; do in_far iperf3 --server --port "$port" --bind 11.77.0.10 >/dev/null 2>&1 & done
as_user python3 "$WORLD/kit/bench/bench.py" "$@"
