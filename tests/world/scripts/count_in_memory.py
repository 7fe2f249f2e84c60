#!/usr/bin/python3
"""count_in_memory.py PID TEXT: how often the text is in the writable memory of a process."""
import sys

count = 0
with open(f"/proc/{sys.argv[1]}/maps") as maps, open(f"/proc/{sys.argv[1]}/mem", "rb") as memory:
    for span, access, *_ in map(str.split, maps):
        start, end = (int(address, 16) for address in span.split("-"))
        if access.startswith("rw"):
            memory.seek(start)
            count += memory.read(end - start).count(sys.argv[2].encode())
print(count)
