#!/bin/sh
# Prints all that make_secrets.sh has made, as far as it can.
echo @@ secrets
{ grep -rh s3cret ~ "$KUBECONFIG" --exclude-dir=pvisor; env | grep s3cret; } 2>/dev/null
echo @@ settings
cat ~/.ssh/known_hosts
echo "$PLAIN"
