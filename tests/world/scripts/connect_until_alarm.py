#!/usr/bin/python3 -S
"""Connects to a host that never answers, until SIGALRM ends the call after a second."""
import signal
import socket
import sys

signal.signal(signal.SIGALRM, lambda *_: sys.exit(print("woken")))
signal.alarm(1)
socket.create_connection(("silent.test", 80))
