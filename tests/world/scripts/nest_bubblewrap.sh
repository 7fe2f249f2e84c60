#!/bin/sh
# Starts bubblewrap with a network of its own, and then with the one that it finds.
echo @@ Unix sockets inside
bwrap --dev-bind / / --proc /proc --unshare-pid --unshare-net probe unix_inside
echo @@ a.test and the canary
bwrap --dev-bind / / curl -s a.test/hello 11.77.0.66/hello
