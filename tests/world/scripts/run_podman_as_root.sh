#!/bin/bash
# In a VM, as its root: installs a package, and runs a container on Podman's own network.
set -e
mkdir -p /tmp/package/{DEBIAN,usr/share/greeting} /tmp/root/bin
echo installed >/tmp/package/usr/share/greeting/text
printf '%s\n' 'Package: greeting' 'Version: 1' 'Architecture: all' 'Maintainer: none' 'Description: none' >/tmp/package/DEBIAN/control
dpkg-deb --build /tmp/package /tmp/greeting.deb >&2
dpkg --install /tmp/greeting.deb >&2
echo @@ package
cat /usr/share/greeting/text

cp /bin/busybox /tmp/root/bin/
podman --cgroup-manager=cgroupfs --events-backend=none run --rm --rootfs /tmp/root /bin/busybox sh -c '
  echo @@ allowed; wget -qO- a.test/hello
  echo @@ denied; wget -qO- canary.test/hello; wget -qO- 11.77.0.66/hello; true'
