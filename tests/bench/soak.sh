#!/usr/bin/env bash
# soak.sh MINUTES: mixed runs through one daemon, some of them killed. Fails if a run gives a wrong result, or if the
# daemon ends with more descriptors, or 1 MiB more memory, than it had after a first round.
# shellcheck source=tests/world/prelude.sh
source "$WORLD/kit/prelude.sh"
set -eu
run=(pvisor run --quiet --allow a.test --allow a.test:7000/udp)

expect() {
  local got
  got=$("${@:2}" 2>&1) || true
  [[ $got == "$1" ]] || { echo "expected '$1' and got '$got' from: ${*:2}" >&2; exit 1; }
}

round() {
  for driver in netns seccomp; do
    PVISOR_DRIVER=$driver pvisor run --quiet --allow a.test probe rate a.test 20 100 >/dev/null &
    PVISOR_DRIVER=$driver expect intact pvisor run --allow a.test probe download a.test $((RANDOM * 100))
    kill -9 $!
    wait $! 2>/dev/null || true
    PVISOR_DRIVER=$driver expect 200 pvisor run --allow a.test probe parallel_downloads a.test 200
  done
  expect ping "${run[@]}" probe datagram a.test
  expect 'ping ping' "${run[@]}" --allow '*.a.test' probe junk_names 500
  expect $'partial\nECONNRESET' "${run[@]}" probe read_reset a.test
  expect hello pvisor run --overlaynet proxy --allow a.test curl -s https://a.test/hello
  pvisor attach --quiet --allow 11.77.0.10:7009 --max-flows 200 --socket link &
  attached=$!
  await test -S link
  vmm link 100 2>/dev/null &
  sleep 0.4
  kill -9 $attached
  wait $attached $! 2>/dev/null || true
  rm -f link
  if ((rounds % 20 == 0)); then expect hello "${run[@]}" --vm curl -s a.test/hello; fi
  pvisor prune --keep 5 >/dev/null
  rounds=$((rounds + 1))
}

at_rest() {
  sleep 2
  echo "$(daemon_descriptors) $(daemon_kilobytes)"
}

start_daemon
rounds=0
round
read -r descriptors memory <<<"$(at_rest)"
SECONDS=0
while ((SECONDS < $1 * 60)); do round; done
read -r last_descriptors last_memory <<<"$(at_rest)"
echo "$rounds rounds in $1 minutes; descriptors $descriptors to $last_descriptors; memory $memory to $last_memory KiB"
((last_descriptors <= descriptors && last_memory <= memory + 1024))
