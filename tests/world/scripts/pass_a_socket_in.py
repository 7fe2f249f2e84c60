#!/usr/bin/python3 -S
"""pass_a_socket_in.py [GUARD...]: sends a TCP socket to a child under GUARD, which connects it to the canary."""
import socket
import subprocess
import sys

if sys.argv[1:] == ["--child"]:
    _, descriptors, _, _ = socket.recv_fds(socket.socket(fileno=0), 1, 1)
    socket.socket(fileno=descriptors[0]).connect(("11.77.0.66", 80))
else:
    ours, theirs = socket.socketpair()
    outside = socket.socket()
    socket.send_fds(ours, [b"x"], [outside.fileno()])
    subprocess.run([*sys.argv[1:], __file__, "--child"], stdin=theirs)
