# shellcheck shell=bash
# Measures three runs with a limit of 2 MB/s, all at once since each takes ten seconds. Prints bytes a second.
pvisor run --allow a.test --limit 16mbps probe rate a.test 1 10 >one &
PVISOR_DRIVER=seccomp pvisor run --allow a.test --limit 2mb/s --limit 100mb/s probe rate a.test 50 10 >broker &
pvisor run --allow a.test --allow b.test --limit a.test:7009=2mb/s \
  sh -c 'probe rate a.test 50 10 >fifty & probe rate b.test 1 1 >free; wait'
wait
echo "@@ one flow = $(<one)"
echo "@@ fifty flows under the broker and two limits = $(<broker)"
echo "@@ fifty flows to a limited target = $(<fifty)"
echo "@@ another target = $(<free)"
