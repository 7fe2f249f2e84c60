# shellcheck shell=bash
# Listens on the daemon's socket as systemd would. What the daemon notifies goes to the file "notified".
mkdir "$XDG_RUNTIME_DIR/pvisor"
probe unix_listen "$PWD/notify" DGRAM notified &
await test -e notified
systemd-socket-activate -E "NOTIFY_SOCKET=$PWD/notify" -l "$XDG_RUNTIME_DIR/pvisor/control.sock" pvisord 2>/dev/null &
await test -S "$XDG_RUNTIME_DIR/pvisor/control.sock"
