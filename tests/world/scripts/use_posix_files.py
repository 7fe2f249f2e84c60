#!/usr/bin/python3
"""Does in the current folder what a network filesystem may not allow, and names each thing that worked."""
import mmap
import os
import socket
import tempfile

with socket.socket(socket.AF_UNIX) as server, socket.socket(socket.AF_UNIX) as client:
    server.bind("socket")
    server.listen()
    client.connect("socket")
    client.send(b"socket")
    print(server.accept()[0].recv(10).decode())

os.mkfifo("fifo")
fifo = os.open("fifo", os.O_RDWR)
os.write(fifo, b"fifo")
print(os.read(fifo, 10).decode())

with tempfile.TemporaryFile(dir=".") as file:
    file.truncate(8)
    mmap.mmap(file.fileno(), 8)[:] = b"unlinked"
    print(file.read(os.fstat(file.fileno()).st_size).decode())
