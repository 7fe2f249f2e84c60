# shellcheck shell=bash
# Allows a.test in a live run and then denies it, while the run's log is followed into the file "followed".
$RUN connect_as_rules_change.sh &
run=$!
await test -e up
pvisor logs --follow >followed &
follower=$!
pvisor allow last a.test:7000
await test -e open
await grep -q 'allowed connect' followed
pvisor deny last a.test
wait $run $follower
