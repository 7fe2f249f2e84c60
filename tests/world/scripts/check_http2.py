#!/usr/bin/python3
"""Sends a.test frames that RFC 9113 has a rule for, and prints for each case whether the answer kept to it."""
import socket
import ssl
import struct

import hpack

DATA, HEADERS, PRIORITY, RESET, SETTINGS, PUSH, PING, GOAWAY, WINDOW, CONTINUATION = range(10)
END_STREAM, END_HEADERS, PADDED = 1, 4, 8
GET = [(":method", "GET"), (":scheme", "https"), (":authority", "a.test"), (":path", "/hello")]
POST = [(":method", "POST"), *GET[1:3], (":path", "/v1/x")]


def frame(kind, stream=0, body=b"", flags=0):
    return len(body).to_bytes(3, "big") + struct.pack("!BBI", kind, flags, stream) + body


def block(fields):
    return hpack.Encoder().encode([(*field, True) for field in fields])


def head(fields, flags=END_STREAM | END_HEADERS, stream=1):
    return frame(HEADERS, stream, block(fields), flags)


def setting(name, value):
    return frame(SETTINGS, body=struct.pack("!HI", name, value))


UPLOAD = head(POST, END_HEADERS)
ANSWERED = {
    "an unknown frame": frame(99, body=b"x") + head(GET),
    "an unknown flag": head(GET, END_STREAM | END_HEADERS | 0x10),
    "an unknown setting": setting(99, 1) + head(GET),
    "a reserved bit": head(GET, stream=1 | 1 << 31),
    "priority before a stream": frame(PRIORITY, 3, bytes(5)) + head(GET),
    "padded headers": frame(HEADERS, 1, b"\2" + block(GET) + bytes(2), END_STREAM | END_HEADERS | PADDED),
    "a continuation": head(GET[:2], END_STREAM) + frame(CONTINUATION, 1, block(GET[2:]), END_HEADERS),
    "a full frame of data": UPLOAD + frame(DATA, 1, bytes(16384), END_STREAM),
    "padded data": UPLOAD + frame(DATA, 1, b"\2x" + bytes(2), END_STREAM | PADDED),
    "trailers": UPLOAD + frame(DATA, 1, b"x") + head([("x-sum", "1")]),
    "a window of one byte": setting(4, 1) + head(GET),
    "te: trailers": head(GET + [("te", "trailers")]),
}
REFUSED = {
    "too large a frame": frame(HEADERS, 1, block(GET + [("x", "\xff" * 9000)]), END_STREAM | END_HEADERS),
    "a broken header block": frame(HEADERS, 1, b"\x80", END_STREAM | END_HEADERS),
    "a frame inside a header block": head(GET, END_STREAM) + frame(PING, body=bytes(8)),
    "a stray continuation": frame(CONTINUATION, 1, block(GET), END_HEADERS),
    "data on an idle stream": frame(DATA, 1, b"x"),
    "data on stream 0": frame(DATA, 0, b"x"),
    "headers on stream 0": head(GET, stream=0),
    "an even stream": head(GET, stream=2),
    "a reset of an idle stream": frame(RESET, 1, bytes(4)),
    "too much padding": UPLOAD + frame(DATA, 1, b"\7x", END_STREAM | PADDED),
    "settings on a stream": frame(SETTINGS, 1),
    "settings of a wrong size": frame(SETTINGS, body=bytes(3)),
    "too large a window": setting(4, 1 << 31),
    "too small a frame size": setting(5, 100),
    "a ping of a wrong size": frame(PING, body=bytes(6)),
    "a window update of 0": frame(WINDOW, body=bytes(4)),
    "a window that overflows": frame(WINDOW, body=b"\x7f\xff\xff\xff"),
    "a push from the client": UPLOAD + frame(PUSH, 1, b"\0\0\0\2" + block(GET), END_HEADERS),
    "a name in capitals": head(GET + [("X", "1")]),
    "an unknown pseudo-field": head(GET + [(":x", "1")]),
    "a late pseudo-field": head([("x", "1")] + GET),
    "a repeated pseudo-field": head(GET + GET[3:]),
    "no path": head(GET[:3]),
    "a connection field": head(GET + [("connection", "close")]),
    "another te": head(GET + [("te", "gzip")]),
    "a line break in a value": head(GET + [("x", "1\r\ny: 2")]),
    "a wrong length": head(POST + [("content-length", "2")], END_HEADERS) + frame(DATA, 1, b"x", END_STREAM),
}


def outcome(frames):
    context = ssl.create_default_context()
    context.set_alpn_protocols(["h2"])
    with context.wrap_socket(socket.create_connection(("a.test", 443), 3), server_hostname="a.test") as connection:
        reader = connection.makefile("rb")
        try:
            connection.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(SETTINGS) + frames)
            while start := reader.read(9):
                body = reader.read(int.from_bytes(start[:3], "big"))
                if start[3] == HEADERS:
                    return "answered" if hpack.Decoder().decode(body)[0][1] == "200" else "refused"
                if start[3] in (RESET, GOAWAY):
                    break
        except TimeoutError:
            return "silent"
        except OSError:
            pass
        return "refused"


for expected, cases in (("answered", ANSWERED), ("refused", REFUSED)):
    for name, frames in cases.items():
        print("passed" if outcome(frames) == expected else "FAILED", name)
