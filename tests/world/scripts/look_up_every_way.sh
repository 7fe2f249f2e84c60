#!/bin/sh
# Looks up allowed names, by every kind of client, transport and record.
echo @@ musl
musl-probe fetch a.test 80
echo @@ hosts file
curl -s in-hosts.test/hello
echo @@ over TCP
dig +short +tcp a.test
echo @@ EDNS to another server
dig +short +edns=0 @11.77.0.54 a.test
echo @@ PTR
dig +short -x 198.18.0.1
echo @@ TXT
dig +short TXT a.test
echo @@ MX
dig +short MX a.test
echo @@ SRV
dig +short SRV _x._tcp.a.test
echo @@ AAAA
dig AAAA a.test
