#!/bin/sh
# fetch_hello.sh HOST...: fetches /hello from each over HTTPS, and gives curl's exit code.
for host; do
  echo "@@ $host"
  curl -s "https://$host/hello"
  echo "exit $?"
done
