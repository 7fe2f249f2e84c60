# shellcheck shell=bash
# As root: starts a mock of journald, whose process is $journal and which writes the file "entries".
# shellcheck disable=SC2034 # The test reads $journal.
mkdir -p /run/systemd/journal
trap 'rm -r /run/systemd' EXIT
(umask 0 && exec probe unix_listen /run/systemd/journal/socket DGRAM entries) &
journal=$!
await test -e entries

# An argument stands for what systemd says of the stream.
start_journalled_daemon() {
  local stream
  touch log
  stream=$(stat -c %d:%i log)
  JOURNAL_STREAM=${1:-$stream} as_user pvisord 2>log &
  await grep -q ready log
}
