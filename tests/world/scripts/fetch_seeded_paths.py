#!/usr/bin/python3
"""Asks start_router.sh's server for the same 3,000 paths each time, and prints each with what came back."""
import http.client
import random

SEGMENTS = 4 * ["a", "keys", "public"] + [
    "x", "A", "KEYS", "Public", "", ".", "..", "%2e%2E", "%61", "%6beys", "%70ublic", "a%2fkeys",
    "%2F", "keys;x", "..;",
    "public%2f..", "%252e%252e", "keys%20", "keys%3f", "keys?x", "..%5c", "keys."]

seeded = random.Random(1)
connection = http.client.HTTPConnection("localhost", 7300)
for _ in range(3000):
    path = "/" + "/".join(seeded.choices(SEGMENTS, k=seeded.choice([1, 2, 2, 3, 4])))
    connection.request("GET", path)
    reply = connection.getresponse()
    body = reply.read()
    print(path, body.decode() if reply.status == 200 else reply.status)
