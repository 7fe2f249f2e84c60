#!/bin/sh
# Shows its environment, and opens four flows to a.test and one to inner.test.
echo @@ environment
env
echo @@ HTTP
curl -s http://a.test/hello
echo @@ HTTPS
curl -s https://a.test/hello
echo @@ name that only the parent knows
curl -s inner.test/hello
echo @@ TLS without SNI
echo | openssl s_client -noservername -connect a.test:443 2>/dev/null
echo
echo @@ server that speaks first
bash -c 'head -n1 </dev/tcp/a.test/7004'
