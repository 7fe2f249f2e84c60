#!/bin/sh
# Connects to a.test and asks for b.test, which has the same address. The probe says how many requests were answered.
echo @@ Host field
probe send_pieces a.test 'GET / HTTP/1.1\r\nHost: b.test\r\n\r\n'
echo @@ absolute URL
probe send_pieces a.test '\r\nGET http://b.test/ HTTP/1.1\r\nHost: a.test\r\n\r\n'
echo @@ second request
probe send_pieces a.test 'GET / HTTP/1.1\r\nHost: a.test\r\n\r\n' 'GET / HTTP/1.1\r\nHost: b.test\r\n\r\n'
echo @@ SNI
curl -s --connect-to b.test:443:a.test:443 https://b.test/hello || echo cut
echo @@ HTTP/2 authority
curl -s --http2-prior-knowledge -H Host:b.test http://a.test:81/hello || echo cut
