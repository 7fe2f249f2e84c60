#!/bin/sh
# Looks up secret.test, by several kinds of client, transport and record.
for type in A TXT SRV HTTPS; do
  dig +tries=1 +time=3 $type secret.test @11.77.0.53
done
dig +tcp MX secret.test
getent hosts secret.test
