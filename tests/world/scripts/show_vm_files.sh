#!/bin/sh
# Writes inside and outside the shared folders, and shows what a VM sees of the host.
echo @@ writing to /etc
touch /etc/x 2>&1
touch /tmp/x ../lost made ../beside/too
echo @@ records and /run
find ~/.local/state/pvisor/runs /run -mindepth 1
echo @@ kernel
uname -r
