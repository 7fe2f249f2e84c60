# shellcheck shell=bash
# Makes a daemon carry TCP, UDP, a truncated DNS answer and TLS of its own, and prints its failed system calls.
start_daemon
pvisor run sh -c 'touch up; sleep 60' &
await test -e up
echo @@ process status
cat "/proc/$(engine)/status"
kill $!
wait $! || true
strace -f -e signal=none -qq -Z -o failed -p "${daemon:?}" &
tracer=$!
await grep -q 'TracerPid:.[1-9]' "/proc/$daemon/status"
pvisor run --allow a.test --allow many.test --allow a.test:7000/udp sh -c '
  echo @@ TCP; probe echo a.test
  echo @@ UDP; probe datagram a.test
  getent hosts many.test >/dev/null'
echo @@ TLS
pvisor run --overlaynet proxy --allow a.test get_https_through_proxy.py
kill $tracer
wait $tracer || true
echo @@ failed calls
cat failed
