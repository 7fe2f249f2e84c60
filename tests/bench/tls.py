"""The benchmarks of ended TLS. Each contender verifies nginx and swaps the Authorization header."""
import contextlib
import os
import re
import statistics
import subprocess
import time

import loads

TLS = os.environ["WORLD"] + "/tls"
TOKEN = "ghp_madeUpValue0123456789abcdefghijklmnop"
AUTHORIZATION = '-H "Authorization: Bearer $TOKEN"'
HAPROXY = f"""
defaults
  mode http
  timeout connect 5s
  timeout client 30s
  timeout server 30s
listen swap
  bind 127.0.0.1:9443 ssl crt both.pem alpn h2,http/1.1
  http-request set-header Authorization "Bearer {TOKEN}"
  use-server h2 if {{ fc_http_major 2 }}
  server h1 11.77.0.10:443 ssl ca-file {TLS}/ca.pem sni str(a.test)
  server h2 11.77.0.10:443 ssl ca-file {TLS}/ca.pem sni str(a.test) alpn h2 weight 0
"""
MITMPROXY = ["mitmdump", "-q", "--mode", "reverse:https://a.test", "--listen-host", "127.0.0.1", "-p", "9444",
             "--certs", "both.pem", "--set", f"ssl_verify_upstream_trusted_ca={TLS}/ca.pem",
             "--set", "stream_large_bodies=1", "--modify-headers", f"/~q/Authorization/Bearer {TOKEN}"]


@contextlib.contextmanager
def contenders():
    open("both.pem", "w").write(open(f"{TLS}/server.pem").read() + open(f"{TLS}/key.pem").read())
    open("haproxy.cfg", "w").write(HAPROXY)
    servers = [subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
               for command in (["haproxy", "-q", "-f", "haproxy.cfg"], MITMPROXY)]
    time.sleep(4)
    shared = ["env", f"TOKEN={TOKEN}", f"SSL_CERT_FILE={TLS}/ca.pem"]
    try:
        yield {"no sandbox": shared + ["PEER=a.test:443"], "HAProxy": shared + ["PEER=127.0.0.1:9443"],
               "mitmproxy": shared + ["PEER=127.0.0.1:9444"],
               "pvisor": shared + ["PEER=a.test:443", "pvisor", "run", "--quiet", "--secret", "TOKEN@a.test"]}
    finally:
        for server in servers:
            server.kill()


def client(behind, command):
    return loads.output(behind + ["sh", "-c", f"{command} {AUTHORIZATION}"], 15)


def requests(options):
    def load(behind):
        shown = client(behind, f"h2load -D1 --connect-to $PEER {options} https://a.test/fast")
        count = int(re.search(r"(\d+) 2xx", shown)[1])
        return count, count / 1e6
    return load


def handshakes(behind):
    shown = client(behind, "wrk -t1 -c16 -d1 -H 'Host: a.test' -H 'Connection: close' https://$PEER/fast")
    assert "Non-2xx" not in shown, shown
    count = int(re.search(r"(\d+) requests in", shown)[1])
    return float(re.search(r"Requests/sec: +([\d.]+)", shown)[1]), count / 1e6


def first_byte(behind):
    shown = client(behind, "curl -s --connect-to ::$PEER -w '%{time_starttransfer}\\n' 'https://a.test/fast?[1-100]'")
    return statistics.median(float(line) * 1000 for line in shown.split() if line != "ok"), 0


LOADS = {"HTTP/1.1 requests/s, 32 connections": requests("--h1 -c32"),
         "HTTP/2 requests/s, 4 connections of 32 streams": requests("-c4 -m32"),
         "Handshakes/s, with a request each": handshakes,
         "Download, Gbit/s": loads.download(f"--http1.1 --connect-to ::$PEER {AUTHORIZATION}",
                                            "https://a.test/endless"),
         "A reply's first byte, ms": first_byte}
