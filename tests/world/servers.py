"""The far servers that nginx is too well-behaved to be. The port of each is in SERVERS."""
import asyncio
import base64
import hashlib
import http.server
import json
import os
import random
import socket
import struct
import threading

LOG = os.environ["WORLD"] + "/log/"
ADDRESSES = ["11.77.0.10", "2a77::10", "10.77.0.10", "2a78::10"]


async def echo(reader, writer):
    while data := await reader.read(65536):
        writer.write(data)
        await writer.drain()


async def source(reader, writer):
    """Sends as many seeded bytes as the first line asks for, and closes at once."""
    size = int(await reader.readline())
    writer.write(random.Random(size).randbytes(size))


async def sink(reader, writer):
    """Reads slowly, and logs what arrived under the name on the first line."""
    name = (await reader.readline()).decode().strip()
    digest = hashlib.sha256()
    while data := await reader.read(65536):
        digest.update(data)
        await asyncio.sleep(0.002)
    with open(LOG + name, "w") as log:
        log.write(digest.hexdigest() + "\n")


async def reset(reader, writer):
    await reader.readline()
    writer.write(b"partial")
    await asyncio.sleep(0.1)
    writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


async def speak_first(reader, writer):
    writer.write(b"220 ready\n")
    await echo(reader, writer)


async def overhear(reader, writer):
    """Logs every byte, and answers every HTTP head."""
    while data := await reader.read(65536):
        with open(LOG + "overheard", "ab") as log:
            log.write(data)
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n" * data.count(b"\r\n\r\n"))


async def stall(reader, writer):
    writer.transport.pause_reading()
    await asyncio.sleep(120)


async def websocket(reader, writer):
    """Echoes one short frame."""
    lines = (await reader.readuntil(b"\r\n\r\n")).split(b"\r\n")
    key = next(line.split()[1] for line in lines if line.lower().startswith(b"sec-websocket-key"))
    proof = base64.b64encode(hashlib.sha1(key + b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11").digest())
    writer.write(b"HTTP/1.1 101 Switching\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
                 b"Sec-WebSocket-Accept: " + proof + b"\r\n\r\n")
    head = await reader.readexactly(6)
    text = bytes(byte ^ head[2 + i % 4] for i, byte in enumerate(await reader.readexactly(head[1] & 127)))
    writer.write(bytes([0x81, len(text)]) + text)
    await reader.read(1)


async def tally(reader, writer):
    with open(LOG + "tally", "a") as log:
        log.write("x\n")


async def endless(reader, writer):
    while True:
        writer.write(bytes(65536))
        await writer.drain()


async def late_answer(reader, writer):
    """Reads a number of seconds to the end of the stream, and answers that much later."""
    await asyncio.sleep(float(await reader.read()))
    writer.write(b"late")


SERVERS = {7000: echo, 7001: source, 7002: sink, 7003: reset, 7004: speak_first, 7005: overhear, 7006: stall,
           7007: websocket, 7008: tally, 7009: endless, 7010: late_answer}


class Mirror(http.server.BaseHTTPRequestHandler):
    """On port 8080: says what it was sent. GET /zeros/N sends N bytes, in chunks."""
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        if not self.path.startswith("/zeros/"):
            return self.do_PUT()
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        left = int(self.path[7:])
        while size := min(left, 1 << 20):
            self.wfile.write(b"%x\r\n%s\r\n" % (size, bytes(size)))
            left -= size
        self.wfile.write(b"0\r\n\r\n")

    def do_PUT(self):
        size = self.skip(int(self.headers.get("Content-Length", 0)))
        while "Transfer-Encoding" in self.headers:
            chunk = self.skip(int(self.rfile.readline(), 16))
            self.rfile.readline()
            size += chunk
            if chunk == 0:
                break
        fields = {name.lower(): value for name, value in self.headers.items()}
        body = json.dumps({"path": self.path, "size": size, "port": self.client_address[1], **fields}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_PUT

    def skip(self, size):
        left = size
        while left and (data := self.rfile.read(min(left, 1 << 20))):
            left -= len(data)
        return size - left

    def log_message(self, *_):
        pass


class DatagramEcho(asyncio.DatagramProtocol):
    def connection_made(self, transport):
        self.transport = transport

    def datagram_received(self, data, sender):
        self.transport.sendto(data, sender)


class OldNameServer(DatagramEcho):
    """Takes EDNS for a format error. Every name has one address, and the answers about it come last."""

    def datagram_received(self, data, sender):
        question = data[12:data.index(0, 12) + 5]
        has_edns, wants_address = data[11] != 0, question.endswith(b"\0\1\0\1")
        record = struct.pack("!HHHIH", 0xc00c, 1, 1, 1, 4) + socket.inet_aton(ADDRESSES[0])
        answers = [record] if wants_address and not has_edns else []
        head = data[:2] + struct.pack("!5H", 0x8180 + has_edns, 1, len(answers), 0, 0)
        asyncio.get_running_loop().call_later(
            0.05 * wants_address, self.transport.sendto, head + question + b"".join(answers), sender)


class FlakyNameServer(DatagramEcho):
    """Every name has both kinds of address, for an hour. A queries fail until log/recovered exists."""

    def datagram_received(self, data, sender):
        question = data[12:data.index(0, 12) + 5]
        wants_v4 = question.endswith(b"\0\1\0\1")
        fails = wants_v4 and not os.path.exists(LOG + "recovered")
        address = socket.inet_aton(ADDRESSES[0]) if wants_v4 else socket.inet_pton(socket.AF_INET6, "2a79::10")
        record = b"" if fails else b"\xc0\x0c" + question[-4:] + struct.pack("!IH", 3600, len(address)) + address
        head = data[:2] + struct.pack("!5H", 0x8180 + 2 * fails, 1, not fails, 0, 0)
        self.transport.sendto(head + question + record, sender)


def closing(serve):
    async def run(reader, writer):
        try:
            await serve(reader, writer)
        except (OSError, ValueError, asyncio.IncompleteReadError):
            pass
        writer.close()
    return run


async def main():
    threading.Thread(target=http.server.ThreadingHTTPServer((ADDRESSES[0], 8080), Mirror).serve_forever).start()
    for address in ADDRESSES + ["11.77.0.66"]:
        await asyncio.get_running_loop().create_datagram_endpoint(DatagramEcho, (address, 7000))
    await asyncio.get_running_loop().create_datagram_endpoint(OldNameServer, ("11.77.0.55", 53))
    await asyncio.get_running_loop().create_datagram_endpoint(FlakyNameServer, ("11.77.0.56", 53))
    for port, serve in reversed(SERVERS.items()):
        await asyncio.start_server(closing(serve), ADDRESSES, port, backlog=8192)
    await asyncio.Event().wait()


asyncio.run(main())
