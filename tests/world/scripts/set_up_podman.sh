#!/bin/bash
# Writes the settings that Podman needs inside a world without systemd or cgroups of its own.
# Makes ../root, which holds only busybox, and imports it as localhost/tools.
set -e
cat >"$CONTAINERS_CONF" <<END
[containers]
default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "none"
END
cat >"$CONTAINERS_STORAGE_CONF" <<END
[storage]
driver = "vfs"
runroot = "/run/storage"
graphroot = "$WORLD/cases/storage"
END
mkdir -p ../root/bin
cp /bin/busybox ../root/bin/
ln -s busybox ../root/bin/sh
tar -C ../root -c . | podman import -q - localhost/tools >/dev/null
