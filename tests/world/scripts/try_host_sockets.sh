#!/bin/sh
# Tries each socket of serve_host_sockets.sh.
touch up
until test -e late; do sleep 0.1; done
rm late
echo @@ stream
probe unix_connect "$PWD/stream.sock"
echo @@ link
probe unix_connect link.sock
echo @@ late
probe unix_connect late.sock
echo @@ abstract
probe unix_connect @abstract
echo @@ datagram
probe unix_send datagram.sock
