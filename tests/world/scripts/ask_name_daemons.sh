#!/bin/sh
# Looks a name up through libc, which tries nscd first, and connects to systemd-resolved.
echo @@ lookup
getent ahostsv4 a.test
echo @@ systemd-resolved
probe unix_connect /run/systemd/resolve/io.systemd.Resolve || true
