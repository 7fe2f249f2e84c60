# shellcheck shell=bash
# Listens on Unix sockets of every kind, and on one more once the file "up" is there.
# The file "heard" gets the path of each socket that is reached.
serve() {
  probe unix_listen "$1" "$2" heard &
  await sh -c "ss -Hxa | grep -qF $1"
}
rm -f heard ./*.sock up
serve "$PWD/stream.sock" STREAM
serve "$PWD/datagram.sock" DGRAM
serve @abstract STREAM
ln -s stream.sock link.sock
(
  await test -e up
  serve "$PWD/late.sock" STREAM
  touch late
  wait
) &
