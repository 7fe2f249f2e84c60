#!/bin/sh
# Shows what a command is given, leaves a child behind and fails.
echo @@ standard input
cat
echo @@ user
id -u
echo @@ bytes of ODD
printf %s "$ODD" | od -An -tx1
pwd >here
echo err >&2
sleep 777 &
exit 42
