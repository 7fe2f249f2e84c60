#!/bin/sh
# Fetches from a.test with everyday tools, and then serves itself on loopback.
set -e
echo @@ curl
curl -s http://a.test/hello https://a.test/hello
echo @@ git
git clone -q https://a.test/repo.git
cat repo/file
echo @@ npm
npm install --silent --no-audit --no-update-notifier --registry https://a.test/npm/ greeting
node node_modules/greeting
fetch_hello.py a.test
echo @@ servers inside
probe inner_server
