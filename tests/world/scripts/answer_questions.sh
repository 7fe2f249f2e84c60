# shellcheck shell=bash
# Connects twice to each of three names under --ask, while a person answers in `pvisor watch`.
# The workload then tries to allow the denied name itself.
# shellcheck disable=SC2016 # The variables are the workload's.
$RUN --ask bash -c '
  for name in a b secret; do echo @@ $name.test; probe echo $name.test; probe echo $name.test; done
  echo @@ allowing itself; pvisor allow last secret.test 2>&1' >results 2>notices &
await pvisor status
terminal 'pvisor watch' \
  '?Allow' '?a.test:7000' '!o\n' \
  '?Allow' '?a.test:7000' '!once\n' \
  '?Allow' '?b.test' '!r\n' \
  '?Allow' '?secret.test' '!d\n' \
  '?has ended' >/dev/null
cat results
echo @@ notices
cat notices
