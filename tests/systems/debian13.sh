#!/usr/bin/env bash
# debian13.sh FOLDER: in a new Debian 13 root, a new user clones this repository and follows the README. Then the
# checkout is removed, and each kind of installation does the main job.
# shellcheck disable=SC2016 # The shells in there expand these.
set -euo pipefail
source tools/setup.sh
root=$1

as_root rm -rf --one-file-system "$root"
as_root mmdebstrap --quiet --variant=apt --include=sudo,git,ca-certificates,apparmor,mount,passwd trixie "$root"
# Downloads must work there as they do here.
as_root cp -L /etc/resolv.conf /etc/hosts "$root/etc/"
as_root cp -rL /usr/local/share/ca-certificates "$root/usr/local/share/"
git bundle create -q - HEAD | as_root tee "$root/srv/pvisor.bundle" >/dev/null
as_root cp tests/systems/{main_job,apparmor_guest}.sh "$root/srv/"

in_root() { as_root bash tests/systems/enter_root.sh "$root" "$@"; }
in_root root 'update-ca-certificates >/dev/null; useradd -m newcomer
  echo "newcomer ALL=(ALL) NOPASSWD: ALL" >/etc/sudoers.d/newcomer'
in_root newcomer 'git clone -q --bare /srv/pvisor.bundle origin.git; git clone -q "file://$HOME/origin.git" pvisor
  cd pvisor; PVISOR_WERROR=ON ./dev demo
  ./dev package; mv build/release/pvisor{_*.deb,-*.tar.gz} ~; cmake --install build/release --prefix ~/.local >/dev/null'
status=0
in_root newcomer 'cd pvisor; ./dev test' || status=1
# The tests of containers, and those with a second user, skip unless root starts them.
skipped=$(as_root sed -n 's/^\[  SKIPPED \] \([^ ]*\).* ms)$/\1/p' "$root/home/newcomer/pvisor/build/test.log" | paste -sd:)
in_root root "cd ~newcomer/pvisor; ./dev test '$skipped'" || status=1

in_root newcomer 'sudo rm -r pvisor origin.git
  sudo dpkg -i pvisor_*.deb >/dev/null; bash /srv/main_job.sh /usr/bin; sudo dpkg -r pvisor >/dev/null
  bash /srv/main_job.sh ~/.local/bin
  mkdir guest; cp pvisor_*.deb guest/
  (cd guest; ~/.local/bin/pvisor run --quiet --vm --as-root -- bash /srv/apparmor_guest.sh pvisor_*.deb); rm -rf ~/.local
  mkdir tarball; tar -C tarball --strip-components=1 -xf pvisor-*.tar.gz; bash /srv/main_job.sh ~/tarball/bin'
exit $status
