#!/bin/sh
# Reaches for the address that a.test and b.test share, before and after looking it up.
echo @@ address before any lookup
probe echo 11.77.0.10 80
echo @@ lookup
getent ahostsv4 a.test
echo @@ allowed name
curl -s a.test/hello
echo @@ denied name
curl -s b.test/hello
echo "exit $?"
echo @@ denied name at the allowed address
curl -s --resolve b.test:80:11.77.0.10 b.test/hello
echo "exit $?"
