"""The loads. Each takes the words that put a command behind a contender, and gives a rate and the work done."""
import itertools
import json
import re
import subprocess
import time

IPERF_PORTS = itertools.cycle(range(5201, 5209))  # A server whose client stalled is busy for a while.


class Stalled(Exception):
    """Nothing moved for a fifth of the run."""


def output(command, patience=10):
    command = ["timeout", "--signal=KILL", str(patience), *command]  # This ends the whole process group.
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True).stdout


def iperf(*flags):
    """Its usual block is a whole number of pages. On some processors that slows its own copy at random, fivefold."""
    def load(behind):
        command = ["iperf3", "-J", "-t1", "-i0.1", "-l130000", "-c", "a.test", "-p", str(next(IPERF_PORTS)), *flags]
        report = json.loads(output(behind + command, 4))
        if sum(interval["sum"]["bytes"] == 0 for interval in report["intervals"]) >= 2:
            raise Stalled
        received = report["end"]["sum_received"]
        return received["bits_per_second"] / 1e9, received["bytes"] / 1e9
    return load


def parse_wrk(text):
    assert "Non-2xx" not in text, text
    return float(re.search(r"Requests/sec: +([\d.]+)", text)[1]), int(re.search(r"(\d+) requests in", text)[1]) / 1e6


def wrk(*flags):
    return lambda behind: parse_wrk(output(behind + ["wrk", "-t1", "-d1s", *flags, "http://a.test/fast"]))


def start(count):
    def load(behind):
        began = time.perf_counter()
        for _ in range(count):
            subprocess.run(behind + ["true"], check=True, stderr=subprocess.DEVNULL)
        return (time.perf_counter() - began) * 1000 / count, count / 1000
    return load


# Runs a command with the proxy's port and credentials in variables that any client can use.
WITH_PROXY = ["sh", "-c", 'if [ -n "$http_proxy" ]; then secret=${http_proxy#*//}; export PROXY_PORT=${http_proxy##*:} '
              'PROXY_AUTH="Basic $(printf %s "${secret%@*}" | base64 -w0)"; fi; exec "$@"', "sh"]


def proxy_requests(behind):
    with open("proxy.lua", "w") as script:
        script.write('wrk.path = "http://a.test/fast"; wrk.headers["Host"] = "a.test"\n'
                     'wrk.headers["Proxy-Authorization"] = os.getenv("PROXY_AUTH")\n')
    command = "wrk -t1 -d2s -c32 -s proxy.lua http://127.0.0.1:$PROXY_PORT"
    return parse_wrk(output(behind + WITH_PROXY + ["sh", "-c", command]))


def download(flags="", url="a.test/endless", seconds=1):
    """By curl, until its time is up. A shell reads the flags."""
    def load(behind):
        command = f"! curl -s -m{seconds} -o /dev/null -w '%{{size_download}} %{{time_total}}' {flags} {url}"
        size, taken = map(float, output(behind + ["sh", "-c", command], 30).split())
        return size * 8 / taken / 1e9, size / 1e9
    return load
