# shellcheck shell=bash
# Holds a hundred idle flows through a daemon, and shows its context switches two seconds apart, and its sockets.
start_daemon
pvisor run --allow a.test probe hold a.test 100 &
await test -e open
sleep 1
echo @@ switches before
grep ctxt "/proc/${daemon:?}/status"
sleep 2
echo @@ switches after
grep ctxt "/proc/$daemon/status"
echo @@ sockets
ss -Htno 'dport = 7000'
