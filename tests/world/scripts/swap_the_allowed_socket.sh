#!/bin/sh
# Connects to allowed.sock once it is there, and again after putting other.sock in its place in two ways.
touch up
until test -e late; do sleep 0.1; done
echo @@ the socket itself
probe unix_connect allowed.sock
echo @@ a link to another
ln -sf other.sock allowed.sock
probe unix_connect allowed.sock
echo @@ another, renamed
mv other.sock allowed.sock
probe unix_connect allowed.sock
