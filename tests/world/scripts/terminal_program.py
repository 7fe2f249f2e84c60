#!/usr/bin/python3 -S
"""Reports SIGINT and SIGWINCH until a line is typed, and then becomes curl."""
import os
import select
import signal

signal.signal(signal.SIGINT, lambda *_: os.write(1, b"interrupted\n"))
signal.signal(signal.SIGWINCH, lambda *_: os.write(1, b"rows %d\n" % os.get_terminal_size(0).lines))
print("listening")
while not select.select([0], [], [], 0.05)[0]:
    pass
input()
os.execlp("curl", "curl", "-s", "http://a.test/hello")
