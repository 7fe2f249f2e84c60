# shellcheck shell=bash
# Starts fifty runs that allow a.test and fifty that allow b.test in one daemon. Then all fetch from a.test.
all_are_up() { (($(wc -l <up) == 100)); }
start_daemon
pvisor run true
before=$(daemon_kilobytes)
mkfifo gate
exec 8<>gate
runs=()
for _ in {1..50}; do
  for name in a b; do
    pvisor run --quiet --allow $name.test --name $name fetch_from_port_30000.sh $name <gate >>verdicts 2>/dev/null &
    runs+=($!)
  done
done
await all_are_up
echo "@@ KiB for each idle run = $((($(daemon_kilobytes) - before) / 100))"
echo @@ metrics
pvisor metrics
yes | head -n100 >&8
wait "${runs[@]}"
echo @@ verdicts
cat verdicts
echo @@ engines
grep -h '"engine"' ~/.local/state/pvisor/runs/*/run.json
