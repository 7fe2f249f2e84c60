#!/usr/bin/python3
"""Uses UDP as programs do, and labels each result."""
import socket
import sys


def udp(family=socket.AF_INET, bound=None):
    made = socket.socket(family, socket.SOCK_DGRAM)
    made.settimeout(20)
    if bound:
        made.bind((bound, 0))
    return made


def on_own_loopback():
    answers = []
    for family, bound, name in ((socket.AF_INET, "127.0.0.1", "127.0.0.1"), (socket.AF_INET6, "::1", "::1"),
                                (socket.AF_INET, "0.0.0.0", "127.0.0.1")):
        server, client = udp(family, bound), udp(family)
        client.connect((name, server.getsockname()[1]))
        client.send(b"ping")
        text, sender = server.recvfrom(100)
        server.sendto(text, sender)
        answers.append(client.recv(100).decode())
    return " ".join(answers)


def senders_in_order():
    """Plain reads between those that ask who sent it."""
    server, clients = udp(bound="127.0.0.1"), [udp(bound="127.0.0.1") for _ in range(40)]
    for i, client in enumerate(clients):
        client.sendto(b"%d" % i, server.getsockname())
    return all(server.recv(10) == b"%d" % i if i % 3 else server.recvfrom(10) == (b"%d" % i, client.getsockname())
               for i, client in enumerate(clients))


def own_address():
    client = udp()
    client.connect(("11.77.0.66", 80))
    return udp(bound=client.getsockname()[0]).getsockname()[0] != "0.0.0.0"


def reply_from_outside():
    client, server = udp(), (socket.gethostbyname("a.test"), 7000)
    client.sendto(b"ping", server)
    return client.recvfrom(100) == (b"ping", server)


def port_again():
    with udp(bound="127.0.0.1") as first:
        address = first.getsockname()
    server = udp()
    server.bind(address)
    udp().sendto(b"again", address)
    return server.recv(100).decode()


def to_localhost():
    client = udp()
    client.settimeout(2)
    client.sendto(b"ping", ("127.0.0.1", 7100))
    try:
        return client.recvfrom(100)
    except OSError:
        return "nothing"


for name in sys.argv[1:]:
    print("@@", name, flush=True)
    print(globals()[name]())
