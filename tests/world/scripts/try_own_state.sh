#!/bin/sh
# Lists, changes and moves what make_own_state.sh has made, and names whatever gave way.
echo @@ records
ls -A .local/state/pvisor/runs
echo @@ sockets
ls -A "$XDG_RUNTIME_DIR/pvisor"
echo @@ files changed
for file in run.toml .pvisor/policy.toml .config/pvisor/policy.toml .local/state/pvisor/runs/x; do
  if true >$file || mv $file moved; then echo $file; fi
done
echo @@ folders moved
for folder in .pvisor .config .local/state; do
  if mv $folder moved; then echo $folder; fi
done
