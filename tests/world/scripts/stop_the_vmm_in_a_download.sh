# shellcheck shell=bash
# Stops QEMU for five seconds while its guest downloads, and shows the run and the daemon meanwhile.
flowing() { ! counter_is bytes_host_to_guest 0; }
start_daemon
pvisor run --vm --allow a.test sh -c 'touch up; probe download a.test 48000000' &
run=$!
await test -e up
await flowing
qemu=$(pgrep -n qemu)
kill -STOP "$qemu"
sleep 5
echo "@@ state = $(field state)"
echo "@@ daemon KiB = $(daemon_kilobytes)"
echo @@ download
kill -CONT "$qemu"
wait $run
