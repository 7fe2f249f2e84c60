# shellcheck shell=bash
# Leaves an old record, a new one and a live run. Their name holds an escape character and a quote.
pvisor run --name $'odd\e"name' true
runs=~/.local/state/pvisor/runs
cp -r "$runs"/2* "$runs/20200101-000000-000000"
pvisor run --name $'odd\e"name' sleep 100 &
await sh -c 'pvisor list | grep -q running'
