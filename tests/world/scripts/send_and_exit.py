#!/usr/bin/python3 -S
"""send_and_exit.py PORT SIZE: sends that many bytes to the first client, and exits at once."""
import socket
import sys

socket.create_server(("", int(sys.argv[1]))).accept()[0].sendall(bytes(int(sys.argv[2])))
