#!/bin/sh
# Prints every place where a workload might find the provider's key.
echo @@ reply that quotes the key
call_model.sh gpt-echo '' -i
echo @@ reply that mirrors the request
call_model.sh mirror
echo @@ environments in /proc
cat /proc/[0-9]*/environ 2>/dev/null | tr '\0' '\n'
echo @@ own environment
env
