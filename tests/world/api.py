"""A service that wants a token: HTTP and git behind nginx at /api/, gRPC on port 8444, and WebSocket on 8445."""
import asyncio
import base64
import concurrent.futures
import gzip
import http.server
import os
import pathlib
import ssl
import subprocess
import threading
import urllib.parse

import grpc
import websockets.legacy.server

WORLD = pathlib.Path(os.environ["WORLD"])
ADDRESS = "11.77.0.10"
TOKEN = "ghp_madeUpValue0123456789abcdefghijklmnop"


def is_valid(authorization):
    scheme, _, value = (authorization or "").partition(" ")
    return TOKEN == (base64.b64decode(value).decode().partition(":")[2] if scheme == "Basic" else value)


class Api(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        url = urllib.parse.urlsplit(self.path)
        shown = self.headers.get("Authorization", "")
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with open(WORLD / "log/api", "a") as log:
            log.write(f"{self.command} {self.path} {shown}\n")
        _, _, kind, rest = (url.path + "///").split("/", 3)
        rest = rest.rstrip("/")
        if not is_valid(shown) and url.query != f"key={TOKEN}":
            self.answer(401, [b"invalid\n"], {"WWW-Authenticate": 'Basic realm="api"'})
        elif kind == "git":
            self.serve_git(rest, url.query, body)
        elif kind == "files" and self.command == "GET":
            file = WORLD / "www" / urllib.parse.unquote(rest)
            file = file / "index.html" if file.is_dir() else file
            text = file.read_bytes() if file.exists() else b""
            text = text.replace(b"https://a.test/", b"https://a.test/api/files/")
            self.answer(200 if text else 404, [text], {"Content-Type": "text/html"})
        elif kind == "echo":
            text = f"{shown}\n".encode()
            pieces = {"split": [bytes([byte]) for byte in text],
                      "gzip": [bytes([byte]) for byte in gzip.compress(text)]}
            self.answer(200, pieces.get(rest, [text]),
                        {"X-Echo": shown, **({"Content-Encoding": rest} if rest in ("gzip", "br") else {})})
        else:
            self.answer(200, [b"valid\n"], {})

    do_POST = do_PUT = do_DELETE = do_GET

    def serve_git(self, path, query, body):
        output = subprocess.run(["git", "http-backend"], input=body, stdout=subprocess.PIPE, env={
            "GIT_PROJECT_ROOT": WORLD / "www", "GIT_HTTP_EXPORT_ALL": "1", "REMOTE_USER": "tester",
            "PATH_INFO": "/" + path, "QUERY_STRING": query, "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers.get("Content-Type", "")}).stdout
        head, _, content = output.partition(b"\r\n\r\n")
        self.answer(200, [content], dict(line.split(": ", 1) for line in head.decode().split("\r\n")))

    def answer(self, status, pieces, fields):
        self.send_response(status)
        for name, value in {**fields, "Transfer-Encoding": "chunked"}.items():
            self.send_header(name, value)
        self.end_headers()
        for piece in filter(None, pieces):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
            threading.Event().wait(0.002 * (len(pieces) > 1))
        self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *_):
        pass


def chat(messages, call):
    shown = dict(call.invocation_metadata()).get("authorization", "")
    call.set_trailing_metadata([("echo", shown)])
    for message in messages:
        yield message + (b" valid " if is_valid(shown) else b" invalid ") + shown.encode()


async def echo_messages(socket):
    shown = socket.request_headers.get("Authorization", "")
    async for message in socket:
        await socket.send([message, " valid " if is_valid(shown) else " invalid ", shown[:20], shown[20:]])


async def main():
    key, certificate = WORLD / "tls/key.pem", WORLD / "tls/server.pem"
    server = grpc.server(concurrent.futures.ThreadPoolExecutor(4), [
        grpc.method_handlers_generic_handler("Test", {"Chat": grpc.stream_stream_rpc_method_handler(chat)})])
    server.add_secure_port(f"{ADDRESS}:8444",
                           grpc.ssl_server_credentials([(key.read_bytes(), certificate.read_bytes())]))
    server.start()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    async with websockets.legacy.server.serve(echo_messages, ADDRESS, 8445, ssl=context):
        await asyncio.to_thread(http.server.ThreadingHTTPServer((ADDRESS, 8081), Api).serve_forever)


asyncio.run(main())
