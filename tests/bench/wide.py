"""Each feature, on a small input and on one ten times as large. A case makes its input, and returns what to time."""
import os
import subprocess

import files

CLIENT = ["python3", f"{os.path.dirname(__file__)}/client.py"]
RUN = "pvisor run --quiet --allow a.test"
CASES = []


def case(name, small):
    def register(prepare):
        CASES.append((name, small, prepare))
        return prepare
    return register


def shell(script):
    return files.run(["bash", "-ec", script], "wide")[0]


def write(name, text):
    open(f"{files.FOLDER}/home/wide/{name}", "w").write(text)


def rules(count):
    write("rules.toml", "[overlaynet]\nallow = [%s]\n" % ",".join(f'"h{i}.example:443"' for i in range(count)))


def client(*words):
    return " ".join([*CLIENT, *map(str, words)])


def busy_record(count):
    shell(f"{RUN} --allow '*.a.test' {client('connects', count)}")


def held_files(count):
    write("make.py", files.MAKE)
    shell(f"pvisor discard || true; {RUN} --stage python3 make.py new {count}")


@case("Start, with rules in a config file", 2000)
def config(count):
    rules(count)
    return f"{RUN} --config rules.toml true"


@case("`policy check`, likewise", 2000)
def check(count):
    rules(count)
    return "pvisor policy check --config rules.toml h1.example:443"


@case("Start, with lines in /etc/hosts", 20_000)
def hosts(count):
    write("hosts", "".join(f"0.0.0.0 ads{i}.example\n" for i in range(count)))
    return f"bwrap --dev-bind / / --bind hosts /etc/hosts {RUN} getent hosts a.test"


@case("Start, with secrets", 3)
def secrets(count):
    return " ".join([*[f"T{i}=madeUp-0123456789-{i}" for i in range(count)], RUN,
                     *[f"--secret T{i}@h{i}.a.test" for i in range(count)], "true"])


@case("Start, with presets", 1)
def presets(count):
    names = "npm pip cargo go maven gradle rubygems apt github huggingface".split()
    return f"{RUN} {' '.join('--preset ' + name for name in names[:count])} true"


@case("Start, with hidden paths", 30)
def hidden(count):
    shell(f"mkdir -p hidden; cd hidden; seq {count} | xargs touch")
    return f"{RUN} $(seq -f '--hide hidden/%g' {count}) true"


def beside_a_run(script):
    return f"rm -f up; {RUN} --name live sh -c 'touch up; exec sleep 100' & until [ -e up ]; do sleep 0.002; done; " \
           f"{script}; kill $!; wait $! || true"


@case("`allow`, one rule after another", 30)
def live(count):
    return beside_a_run(f"for i in $(seq {count}); do pvisor allow live h$i.example; done")


@case("`exec`, one command after another", 10)
def commands(count):
    return beside_a_run(f"for i in $(seq {count}); do pvisor exec live -- true; done")


for driver in ("netns", "seccomp"):
    for what, work, small in (("Lookups of new names", "lookups", 300), ("Connects to 1,000 names", "connects", 500),
                              ("UDP round trips", "datagrams", 1000)):
        case(f"{what}, under {driver}", small)(
            lambda count, driver=driver, work=work:
            f"PVISOR_DRIVER={driver} {RUN} --allow '*.a.test' --allow a.test:7000/udp {client(work, count)}")


@case("MB through a published port", 100)
def published(count):
    return f"{RUN} --publish 9100 sh -c 'head -c {count}M /dev/zero | nc -Nl 127.0.0.1 9100' & " \
           "until [ $(nc -d 127.0.0.1 9100 | wc -c) -gt 0 ]; do sleep 0.002; done; wait"


for command in ("status", "logs", "policy suggest"):
    case(f"`{command}`, with flows in the record", 500)(
        lambda count, command=command: busy_record(count) or f"pvisor {command}")
for command in ("diff --stat", "diff"):
    case(f"`{command}`, with held files", 1000)(lambda count, command=command: held_files(count) or f"pvisor {command}")


def rows():
    os.makedirs(f"{files.FOLDER}/home/wide")
    for name, small, prepare in CASES:
        try:
            yield f"{name}: {small:,}", [files.medians(3, [lambda script=prepare(count): shell(script)])[0]
                                         for count in (small, 10 * small)]
        except subprocess.CalledProcessError as error:
            raise RuntimeError(f"{name}: {error.stderr.decode()}") from error
