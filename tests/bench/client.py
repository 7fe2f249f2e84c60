"""client.py NAME ARG...: the measurements that are made from inside a run. Each prints seconds, one to a line."""
import socket
import subprocess
import sys
import time
import urllib.request

REQUEST = b"GET /fast HTTP/1.1\r\nHost: a.test\r\n\r\n"


def timed(work, count):
    for _ in range(int(count)):
        start = time.perf_counter()
        work()
        print(time.perf_counter() - start)


def python(url, count):
    timed(lambda: urllib.request.urlopen(url).read(), count)


def grandchildren(url, count):
    timed(lambda: subprocess.run(["sh", "-c", f"curl -sf -o /dev/null {url}; exit $?"], check=True), int(count) // 3)


def exchange(connection):
    connection.sendall(REQUEST)
    assert connection.recv(1000).endswith(b"ok\n")


def among(flows, what):
    """With this many open, times connects, or requests on one flow after another."""
    address = (socket.gethostbyname("a.test"), 80)
    connections = [socket.create_connection(address) for _ in range(int(flows))]
    turns = iter(connections * 40)
    if what == "connect":
        timed(lambda: socket.create_connection(address).close(), 3000)
    else:
        timed(lambda: exchange(next(turns)), 16000)


def idle(flows):
    address = (socket.gethostbyname("a.test"), 80)
    connections = [socket.create_connection(address) for _ in range(int(flows))]
    for connection in connections:
        exchange(connection)
    print("open", flush=True)
    sys.stdin.read()


def quiet():
    connection = socket.create_connection(("a.test", 80))
    for _ in range(300):
        time.sleep(0.003)
        timed(lambda: exchange(connection), 1)


def lookups(count):
    for i in range(int(count)):
        socket.gethostbyname(f"h{i}.a.test")


def connects(count):
    for i in range(int(count)):
        socket.create_connection((f"h{i % 1000}.a.test", 80)).close()


def datagrams(count):
    connection = socket.socket(type=socket.SOCK_DGRAM)
    connection.connect(("a.test", 7000))
    for _ in range(int(count)):
        connection.send(b"x")
        connection.recv(1)


def must_fail(work):
    try:
        work()
    except OSError:
        return
    sys.exit("it worked")


def denied_lookup():
    timed(lambda: must_fail(lambda: socket.getaddrinfo("b.test", 80)), 200)


def denied_udp():
    address = (socket.gethostbyname("a.test"), 443)

    def attempt():
        with socket.socket(type=socket.SOCK_DGRAM) as connection:
            connection.connect(address)
            connection.send(b"x")
            connection.recv(1)
    timed(lambda: must_fail(attempt), 200)


globals()[sys.argv[1]](*sys.argv[2:])
