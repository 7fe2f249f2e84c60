# shellcheck shell=bash
# As root: keeps the records on a small disk, which a run fills halfway through. Then starts another run.
mkdir disk
mount -t tmpfs -o size=256k,mode=777 disk disk
export PVISOR_RUN_HOME=$PWD/disk/runs
as_user pvisor run --allow a.test sh -c '
  echo @@ before; probe echo a.test; sleep 1
  cat /dev/zero >disk/filler
  echo @@ exchanges after; probe exchanges a.test 100; sleep 1' 2>err
echo @@ warnings
cat err
echo @@ record
pvisor status --json
pvisor logs >/dev/null
echo "@@ exit code of logs = $?"
cat /dev/zero >>disk/filler
echo @@ next run
as_user pvisor run echo started
echo "@@ exit code of next run = $?"
umount disk
