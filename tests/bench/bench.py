"""bench.py [PART...]: every figure of docs/performance.md, as Markdown. Contenders take turns, and medians count."""
import glob
import os
import shutil
import statistics
import subprocess
import sys
import time

import files
import installs
import loads
import peers
import tls
import wide

HERE = os.path.dirname(__file__)
ROUNDS = 7
PVISOR = ["pvisor", "run", "--quiet", "--allow", "a.test"]
VM_DOWNLOAD = loads.download(seconds=2)
CLIENT = ["python3", f"{HERE}/client.py"]


def busy_seconds():
    ticks = [int(field) for field in open("/proc/stat").readline().split()[1:8]]
    return (sum(ticks) - ticks[3] - ticks[4]) / os.sysconf("SC_CLK_TCK")


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(title, *cells):
    print(f"\n### {title}\n")
    row(*cells)
    row("---", *["--:"] * (len(cells) - 1))


def number(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def race(title, contenders, table, rounds=ROUNDS):
    """The last contender is ours. A cell is the rate and, in brackets, the whole machine's CPU seconds for it.

    A peer's runs that stall are left out. If most do, it has no figure."""
    others = list(contenders)[:-1]
    header(title, "Load", *contenders, *[f"÷ {other}" for other in others])
    for name, load in table.items():
        results = {contender: [] for contender in contenders}
        for _ in range(rounds):
            for contender, behind in contenders.items():
                before = busy_seconds()
                try:
                    rate, work = load(behind)
                    results[contender].append((rate, (busy_seconds() - before) / work if work else 0))
                except (subprocess.SubprocessError, KeyError, loads.Stalled):
                    if contender not in others:
                        raise
        medians = [[statistics.median(column) for column in zip(*each)] if len(each) > rounds / 2 else [0, 0]
                   for each in results.values()]
        cells = [number(rate) + (f" ({number(cost)})" if cost else "") if rate else "stalls" for rate, cost in medians]
        row(name, *cells, *[f"{medians[-1][0] / rate:.2f}" if rate else "-" for rate, _ in medians[:-1]])


NAMESPACE_LOADS = {
    "Download, Gbit/s": loads.iperf("-R"),
    "Upload, Gbit/s": loads.iperf(),
    "Requests/s, 1 connection": loads.wrk("-c1"),
    "Requests/s, 1,000 connections": loads.wrk("-c1000"),
    "New connections/s": loads.wrk("-c16", "-HConnection: close")}
START_LOADS = {"`true`, ms": loads.start(10)}


def namespace():
    with peers.bare_relay() as relay:
        race("The namespace driver", {"no sandbox": [], "HAProxy": relay, "Codex": peers.codex(), **peers.pastas(),
                                      "pvisor": PVISOR}, NAMESPACE_LOADS)


def start():
    race("Start and exit", {"bubblewrap": peers.BUBBLEWRAP, **peers.pastas(), "pvisor": PVISOR}, START_LOADS)


def against(prefix, only=""):
    """Beside another build of pvisor, which is installed under `prefix`. `only` is a word of the titles to run."""
    for title, variables, flags, chosen in (
            ("The namespace driver", [], [], NAMESPACE_LOADS), ("A start", [], [], START_LOADS),
            ("The broker", ["PVISOR_DRIVER=seccomp"], [], NAMESPACE_LOADS),
            ("The explicit proxy", [], ["--overlaynet", "proxy"], PROXY_LOADS),
            ("A VM", [], ["--vm"], {"`true`, ms": loads.start(1), "Download, Gbit/s": VM_DOWNLOAD})):
        if only in title:
            builds = {"other": f"{prefix}/bin/pvisor", "this": "pvisor"}
            race(title, {name: ["env", *variables, f"XDG_CACHE_HOME={os.getcwd()}/../{name}", program, *PVISOR[1:],
                                *flags] for name, program in builds.items()}, chosen, 5)


def link():
    newest = list(peers.builds_of("passt").values())[-1]  # Debian 12's has no vhost-user.
    for mtu in ("1500", "65520"):
        def behind(kind, server):
            return ["bash", "-c", f'rm -f link; {server} & until [ -S link ]; do sleep 0.01; done; sleep 0.05; '
                    f'unshare -Urn tap-shim {kind} link {mtu} "$@"; kill $! 2>/dev/null; wait', "bash"]
        passt = f"{newest} -f -q -4 -s link -a 192.0.2.2 -n 24 -g 192.0.2.1 -m {mtu}"
        ours = f"pvisor attach --quiet --mtu {mtu} --allow a.test"
        race(f"A VM's link at MTU {mtu}",
             {"passt, stream": behind("stream", passt), "passt": behind("vhost-user", f"{passt} --vhost-user"),
              "pvisor, stream": behind("stream", f"{ours} --socket link"),
              "pvisor": behind("vhost-user", f"{ours} --vhost-user link")},
             {"Download, Gbit/s": loads.iperf("-R"), "Upload, Gbit/s": loads.iperf()}, 5)


PROXY_LOADS = {"Requests/s, 32 connections": loads.proxy_requests, "Download by GET, Gbit/s": loads.download(),
               "Download by CONNECT, Gbit/s": loads.download("-p")}


def proxy():
    open("tinyproxy.conf", "w").write("Port 3129\nListen 127.0.0.1\nLogLevel Critical\nMaxClients 200\n")
    open("squid.conf", "w").write("http_port 127.0.0.1:3128\nhttp_access allow all\ncache deny all\naccess_log none\n"
                                  "cache_log /dev/null\npid_filename none\npinger_enable off\n")
    servers = [subprocess.Popen(command.split(), stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
               for command in ("tinyproxy -d -c tinyproxy.conf", "squid -N -n bench -f squid.conf")]
    time.sleep(2)
    race("The explicit proxy", {"tinyproxy": ["env", "http_proxy=http://127.0.0.1:3129"],
                                "Squid": ["env", "http_proxy=http://127.0.0.1:3128"],
                                "pvisor": PVISOR + ["--overlaynet", "proxy"]}, PROXY_LOADS)
    for server in servers:
        server.kill()


def secrets():
    with tls.contenders() as contenders:
        race("TLS ended, and a header swapped", contenders, tls.LOADS, 5)


def times(command):
    return sorted(float(line) * 1000 for line in loads.output(command, 200).split())


def spread(milliseconds):
    return f"{statistics.median(milliseconds):.3f} / {milliseconds[len(milliseconds) * 99 // 100]:.3f}"


def latency():
    drivers = {"no sandbox": [], "proxy": PVISOR + ["--overlaynet", "proxy"],
               "namespace": ["env", "PVISOR_DRIVER=netns"] + PVISOR,
               "seccomp": ["env", "PVISOR_DRIVER=seccomp"] + PVISOR}
    clients = {"Python": CLIENT + ["python"], "Node": ["node", f"{HERE}/latency.js"], "Rust": ["rust-latency"],
               "Static Go": ["go-probe"], "Forked grandchildren (curl)": CLIENT + ["grandchildren"]}
    header("A lookup, a connect and a request: median / 99th percentile, ms", "Client", *drivers)
    for name, client in clients.items():
        samples = {driver: [] for driver in drivers}
        for _ in range(3):
            for driver, behind in drivers.items():
                samples[driver] += times(behind + loads.WITH_PROXY + client + ["http://a.test/fast", "300"])
        row(name, *[spread(sorted(each)) for each in samples.values()])


def scale():
    header("Flatness: median, µs", "Measure", "800 flows", "8,000 flows", "100 rules", "10,000 rules")
    for count in (100, 10000):
        rules = ", ".join(f'"{("h%d.test:443", "*.h%d.test", "11.1.%d.0/24")[i % 3] % (i if i % 3 < 2 else i % 256)}"'
                          for i in range(count))
        open(f"{count}.toml", "w").write(f"[overlaynet]\nallow = [{rules}]\n")
    cases = [([], "800"), ([], "8000"), (["--config", "100.toml"], "800"), (["--config", "10000.toml"], "800")]
    for what in ("connect", "request"):
        rounds = [[statistics.median(times(PVISOR + ["--max-flows", "12000"] + flags + CLIENT + ["among", flows, what]))
                   for flags, flows in cases] for _ in range(3)]
        row(f"A {what}", *[f"{statistics.median(column) * 1000:.0f}" for column in zip(*rounds)])


def table(title, names, rows):
    header(title, "Measure", *names, f"{names[-1]} ÷ {names[0]}")
    for name, figures in rows:
        row(name, *map(number, figures), f"{figures[-1] / figures[0]:.2f}")


def work():
    try:
        table("Real work, ms", ["no sandbox", "pvisor"], installs.rows(PVISOR))
    finally:
        files.clear()


def features():
    try:
        table("Each feature, ms", ["That many", "Ten times as many"], wide.rows())
    finally:
        files.clear()


def confined():
    try:
        table("A confined run, ms", ["pasta", "pvisor"], files.starts(PVISOR, list(peers.pastas().values())[-1]))
        table("Work in a project of 15,000 files, ms", ["no sandbox", "the broker", "pvisor"], files.work(PVISOR))
        table("Applying held changes, ms", ["`cp -a`", "`pvisor apply`"], files.applies(PVISOR))
    finally:
        files.clear()


def vm():
    header("Files in a VM, ms", "Measure", "the guest's /tmp", "9p", "virtiofs", "÷ /tmp", "÷ 9p")
    try:
        for name, (own, old, new) in files.in_a_vm(PVISOR):
            row(name, number(own) if own else "-", number(old), number(new), f"{new / own:.2f}" if own else "-",
                f"{new / old:.2f}")
    finally:
        files.clear()


def daemon_figures():
    daemon = subprocess.Popen(["pvisord"], stderr=subprocess.DEVNULL)
    time.sleep(0.3)

    def status(field):
        """Summed over the daemon and its runs' engines."""
        pids = loads.output(["sh", "-c", f"echo {daemon.pid}; pgrep -P {daemon.pid}; true"]).split()
        lines = (line for pid in pids for line in open(f"/proc/{int(pid)}/status"))
        return sum(int(line.split()[1]) for line in lines if line.startswith(field))
    loads.output(PVISOR + ["curl", "-s", "a.test/fast"])
    before = status("RssAnon")
    run = subprocess.Popen(PVISOR + CLIENT + ["idle", "8000"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert run.stdout.readline() == b"open\n"
    time.sleep(1)
    row("Daemon memory for each of 8,000 idle flows", f"{(status('RssAnon') - before) / 8000:.2f} KiB")
    before = status("voluntary_ctxt_switches")
    time.sleep(3)
    row("Times that this daemon woke in 3 s", status("voluntary_ctxt_switches") - before)
    run.communicate()
    row("A quiet run's request, alone", spread(times(PVISOR + CLIENT + ["quiet"])) + " ms")
    busy = subprocess.Popen(PVISOR + ["iperf3", "-R", "-t3", "-c", "a.test"], stdout=subprocess.DEVNULL)
    time.sleep(0.3)
    row("The same, beside a run at full speed", spread(times(PVISOR + CLIENT + ["quiet"])) + " ms")
    assert busy.wait() == 0
    row("Start and exit of `true` with a daemon", f"{loads.start(50)(PVISOR)[0]:.1f} ms")
    daemon.terminate()
    daemon.wait()


def others():
    header("Other figures (a pair is median / 99th percentile)", "Measure", "Result")
    daemon_figures()
    row("A denied lookup fails in", spread(times(PVISOR + CLIENT + ["denied_lookup"])) + " ms")
    row("UDP with no rule fails in", spread(times(PVISOR + CLIENT + ["denied_udp"])) + " ms")
    boots = [loads.start(1)(PVISOR + ["--vm"])[0] for _ in range(4)]
    row("Start and exit of `true` in a VM", f"{statistics.median(boots[1:]) / 1000:.1f} s")
    row("A download by curl in that VM", f"{VM_DOWNLOAD(PVISOR + ['--vm'])[0]:.1f} Gbit/s")
    model = glob.glob(os.path.expanduser("~/.local/state/pvisor/runs/*"))[0]
    for i in range(10000):
        os.makedirs(f"runs/20200101-000000-{i:06}")
        shutil.copy(f"{model}/run.json", f"runs/20200101-000000-{i:06}")
    for command in ("list", "status", "prune"):
        began = time.perf_counter()
        loads.output(["env", "PVISOR_RUN_HOME=runs", "pvisor", command])
        row(f"`pvisor {command}` with 10,000 runs", f"{time.perf_counter() - began:.2f} s")


PARTS = "namespace start work link proxy secrets latency scale features confined vm others"
for part in sys.argv[1:] or PARTS.split():
    function, *arguments = part.split("=")
    globals()[function](*arguments)
    shutil.rmtree(os.path.expanduser("~/.local/state/pvisor/runs"), ignore_errors=True)
