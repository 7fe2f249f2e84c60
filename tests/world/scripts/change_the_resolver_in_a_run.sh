# shellcheck shell=bash
# As root: starts a run while resolv.conf is a dangling link, makes the link's target, and then replaces the link.
ln -sf /run/vpn/resolv.conf /etc/resolv.conf
# shellcheck disable=SC2016,SC2086 # The workload expands its own script, and $RUN is a command.
as_user $RUN --allow a.test --allow vpn.test bash -c 'source $WORLD/kit/prelude.sh
  touch started
  await probe echo a.test; echo followed the link; touch first
  await probe echo vpn.test; echo followed the new file' &
await test -e started
mkdir -p /run/vpn
echo 'nameserver 11.77.0.53' >/run/vpn/resolv.conf
await test -e first
echo 'nameserver 11.77.0.54' >/etc/resolv.new
mv /etc/resolv.new /etc/resolv.conf
wait $!
rm -r /run/vpn
