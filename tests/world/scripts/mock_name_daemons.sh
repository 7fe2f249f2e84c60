# shellcheck shell=bash
# As root: listens where nscd and systemd-resolved do. The file "heard" gets the path of each socket that is reached.
nscd=/run/nscd/socket
resolved=/run/systemd/resolve/io.systemd.Resolve
trap 'rm -r /run/nscd /run/systemd' EXIT
rm -f $nscd $resolved heard
umask 0
mkdir -p "${nscd%/*}" "${resolved%/*}"
probe unix_listen $nscd STREAM heard &
probe unix_listen $resolved STREAM heard &
await test -S $nscd -a -S $resolved -a -e heard
sleep 0.1
