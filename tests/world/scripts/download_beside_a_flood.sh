# shellcheck shell=bash
# One daemon serves an attached guest that floods it, and a run that downloads meanwhile.
start_daemon
pvisor attach --quiet --allow 11.77.0.10:7009 --allow '*.a.test' --socket link &
attach=$!
await test -S link
vmm link 8 &
flood=$!
sleep 4
echo @@ download
pvisor run --allow a.test probe download a.test 64000000
wait $flood
echo "@@ peak KiB = $(daemon_peak_kilobytes)"
kill $attach || true
wait $attach || true
echo @@ record of the flood
pvisor status --json "$(pvisor list | awk '/attach/ {print $1}')"
