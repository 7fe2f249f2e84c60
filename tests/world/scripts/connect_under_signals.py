#!/usr/bin/python3
"""Connects 3,000 times while a timer's handler runs every 5 ms. Prints how many connects broke, and the signals."""
import signal
import socket

signals = broken = 0


def count(*_):
    global signals
    signals += 1


address = socket.gethostbyname("a.test")
signal.signal(signal.SIGALRM, count)
signal.setitimer(signal.ITIMER_REAL, 0.005, 0.005)
for _ in range(3000):
    try:
        with socket.socket() as connection:
            connection.connect((address, 80))
            connection.send(b"G")
    except OSError:
        broken += 1
signal.setitimer(signal.ITIMER_REAL, 0)
print(broken, signals)
