#!/usr/bin/python3
"""Calls api.py with $TOKEN, by the client that is named, and with no settings for it."""
import asyncio
import os
import queue
import sys
import urllib.request

URL = "https://a.test/api/check"
HEADERS = {"Authorization": "Bearer " + os.environ["TOKEN"]}


def with_urllib():
    print(urllib.request.urlopen(urllib.request.Request(URL, headers=HEADERS)).read().decode(), end="")


def with_requests():
    import requests
    print(requests.get(URL, auth=("user", os.environ["TOKEN"])).text, end="")


def with_httpx():
    import httpx
    print(httpx.Client(http2=True).get(URL, headers=HEADERS).text, end="")


def with_grpc():
    """Each message is sent only once the last one has been answered."""
    import grpc
    messages = queue.Queue()
    call = grpc.secure_channel("a.test:8444", grpc.ssl_channel_credentials()).stream_stream("/Test/Chat")(
        iter(messages.get, None), metadata=[("authorization", HEADERS["Authorization"])], timeout=30)
    for text in (b"one", b"two", None):
        messages.put(text)
        print(next(call, b"").decode() or dict(call.trailing_metadata())["echo"])


def with_websocket(url="wss://a.test:8445/"):
    from websockets.legacy.client import connect  # The interface that Debian 12 has too.

    async def talk():
        async with connect(url, extra_headers=HEADERS) as socket:
            for text in ("one", "two"):
                await socket.send(text)
                print(await socket.recv())
    asyncio.run(talk())


globals()["with_" + sys.argv[1]](*sys.argv[2:])
