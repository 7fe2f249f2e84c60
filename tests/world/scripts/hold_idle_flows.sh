# shellcheck shell=bash
# Holds a hundred idle flows through a daemon, and shows its context switches two seconds apart, and its sockets.
start_daemon
pvisor run --allow a.test probe hold a.test 100 &
await test -e open
sleep 1
echo @@ switches before
daemon_files status | xargs grep ctxt
sleep 2
echo @@ switches after
daemon_files status | xargs grep ctxt
echo @@ sockets
ss -Htno 'dport = 7000'
