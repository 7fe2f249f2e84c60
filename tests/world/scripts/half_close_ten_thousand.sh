# shellcheck shell=bash
# Makes $COUNT half-closed exchanges through a daemon, and waits until it holds no more descriptors than before.
no_descriptor_is_leaked() { (($(daemon_descriptors) <= before)); }
start_daemon
# shellcheck disable=SC2016 # The workload expands its own script.
$RUN --allow a.test bash -c 'source $WORLD/kit/prelude.sh
  echo @@ warm-up; probe echo a.test; touch warm; await test -e go
  echo @@ exchanges; probe exchanges a.test $COUNT; touch finished; sleep 100' &
await test -e warm
await counter_is active_tcp_flows 0
sleep 2
before=$(daemon_descriptors)
touch go
await test -e finished
await counter_is active_tcp_flows 0
await no_descriptor_is_leaked
