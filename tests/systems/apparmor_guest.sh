#!/usr/bin/env bash
# apparmor_guest.sh DEB: as root in a VM with AppArmor 4, shows that the package's profile lifts a restriction on user
# namespaces. Ubuntu's own restriction is a patch to its kernel, so two profiles stand in for it. One withholds a
# namespace's capabilities, as Ubuntu does, and the other refuses to make one.
set -euo pipefail
PATH=/usr/bin:/usr/sbin
mount -t securityfs securityfs /sys/kernel/security
modprobe tun
chmod 666 /dev/net/tun
aa-enabled --quiet

rest='file rwlkm /{,**}, /** pix, network, unix, signal, ptrace, mqueue, mount, umount, pivot_root,'
apparmor_parser --add <<END
abi <abi/4.0>,
profile no-capabilities flags=(attach_disconnected,mediate_deleted) { $rest userns, }
profile no-namespaces flags=(attach_disconnected,mediate_deleted) { $rest capability, }
END

# expect DRIVER WHEN: under either restriction, a user's run succeeds with that driver.
expect() {
  local restriction driver
  for restriction in no-capabilities no-namespaces; do
    driver=$(setpriv --reuid nobody --regid nogroup --clear-groups env -i -C /tmp HOME=/var/tmp/home PATH=/usr/bin \
      aa-exec -p $restriction -- sh -c 'pvisor run --quiet true && pvisor status --json' |
      python3 -c 'import json, sys; print(json.load(sys.stdin)["network_interception"]["driver"])')
    echo "AppArmor, $restriction, $2: $driver"
    [[ $driver == *$1* ]]
  done
}

dpkg --unpack "$1" >/dev/null
expect seccomp 'before the package is configured'
dpkg --configure pvisor >/dev/null
expect netns 'with its profile'
dpkg --remove pvisor >/dev/null
[[ ! -e /etc/apparmor.d/pvisor ]]
grep -q no-namespaces /sys/kernel/security/apparmor/profiles
if grep '^pvisor' /sys/kernel/security/apparmor/profiles; then exit 1; fi
echo 'AppArmor: the profile goes with the package'
