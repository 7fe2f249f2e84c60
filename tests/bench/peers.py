"""The other programs that pvisor is measured beside. Each is the words that put a command behind it."""
import contextlib
import os
import shutil
import subprocess
import time

BUBBLEWRAP = ["bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--unshare-all", "--"]
RELAY = """
global
  maxconn 4000
defaults
  mode tcp
  timeout connect 5s
  timeout client 30s
  timeout server 30s
listen relay
  bind 127.0.0.2:80,127.0.0.2:5201-5208
  server far 11.77.0.10
"""
CODEX = """
default_permissions = "bench"
[features]
network_proxy = true
[permissions.bench.filesystem]
":root" = "read"
"/tmp" = "write"
[permissions.bench.network]
enabled = true
[permissions.bench.network.domains]
"a.test" = "allow"
"""


def builds_of(program):
    """The system's, and another if `./dev bench` found one."""
    other = shutil.which(f"other-{program}")
    return {program: program, **({f"{program} (conda-forge)": other} if other else {})}


def pastas():
    quiet = ["--config-net", "-q", "-t", "none", "-u", "none", "-T", "none", "-U", "none", "--"]
    return {name: [program, *quiet] for name, program in builds_of("pasta").items()}


def codex():
    os.makedirs(os.path.expanduser("~/.codex"), exist_ok=True)
    open(os.path.expanduser("~/.codex/config.toml"), "w").write(CODEX)
    return [os.environ["WORLD"] + "/tools/node_modules/.bin/codex", "sandbox", "-P", "bench", "--transparent-tcp", "--"]


@contextlib.contextmanager
def bare_relay():
    """HAProxy in TCP mode, which has no namespace and no policy. A hosts file leads the client to it."""
    open("relay.cfg", "w").write(RELAY)
    open("relay.hosts", "w").write("127.0.0.2 a.test\n")
    server = subprocess.Popen(["haproxy", "-q", "-f", "relay.cfg"])
    time.sleep(0.5)
    try:
        yield ["bwrap", "--dev-bind", "/", "/", "--bind", "relay.hosts", "/etc/hosts", "--"]
    finally:
        server.kill()
