#!/usr/bin/python3 -S
"""fetch_hello.py HOST...: fetches /hello from each over HTTPS."""
import sys
import urllib.request

for host in sys.argv[1:]:
    print("@@ python", host)
    try:
        print(urllib.request.urlopen(f"https://{host}/hello").read().decode(), end="")
    except OSError:
        print("no")
