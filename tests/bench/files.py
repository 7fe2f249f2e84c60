"""The benchmarks of confined files. They run in /tmp, since the test world's own folder is in memory."""
import os
import shutil
import statistics
import subprocess
import time

FOLDER = f"/tmp/pvisor-bench-{os.getpid()}"
MAKE = """import os, sys
for i in range(int(sys.argv[2])):
    os.makedirs(folder := f"{sys.argv[1]}/{i // 1000}/{i // 10 % 100}", exist_ok=True)
    open(f"{folder}/{i}.txt", "w").write(f"line {i}\\n" * 100)"""


def run(command, project):
    """Milliseconds that the command took, and when it started by the wall clock, and what it printed."""
    environment = {**os.environ, "HOME": f"{FOLDER}/home"}
    started, began = time.time(), time.perf_counter()
    done = subprocess.run(command, cwd=f"{FOLDER}/home/{project}", env=environment, check=True, capture_output=True)
    return (time.perf_counter() - began) * 1000, started, done.stdout


def make(folder, count):
    return ["python3", "-c", MAKE, folder, str(count)]


def medians(rounds, measures):
    return [statistics.median(column) for column in zip(*[[measure() for measure in measures] for _ in range(rounds)])]


def starts(pvisor, pasta):
    def to_first_output(behind, project):
        _, started, output = run(behind + ["date", "+%s.%N"], project)
        return (float(output) - started) * 1000
    for project, count in (("small", 100), ("large", 100_000)):
        os.makedirs(f"{FOLDER}/home/{project}")
        for command in (make(".", count), make(f"../{project}-documents", count),
                        pvisor + make("../.npm", count), ["sync"]):
            run(command, project)
        contenders = (pasta, pvisor)
        yield (f"Start, with {count:,} files in each of home, the project and its caches",
               medians(21, [lambda each=each: to_first_output(each, project) for each in contenders]))
        yield ("Start and exit, likewise",
               medians(21, [lambda each=each: run(each + ["true"], project)[0] for each in contenders]))


def work(pvisor):
    """Timed inside, and so without the start."""
    os.makedirs(f"{FOLDER}/home/work")
    run(make("src", 15_000), "work")
    run(["sh", "-c", "git init -q; git add .; git -c user.name=a -c user.email=a@a.test -c gc.auto=0 commit -qm a; "
                     "tar cf all.tar src"], "work")
    for name, script in {"`git status`, 20 times": "for i in $(seq 20); do git status -s; done",
                         "`grep -r`, 5 times": "for i in $(seq 5); do grep -rc x src; done",
                         "Unpack and remove": "mkdir x; tar xf all.tar -C x; rm -r x",
                         "Rename 15,000 files, and back": "python3 -c \"import glob, os\n"
                                                          "for f in glob.glob('src/*/*/*'): "
                                                          "os.rename(f, f + '~'); os.rename(f + '~', f)\""}.items():
        timed = ["bash", "-c", f"a=$EPOCHREALTIME; ({script}) >/dev/null; echo $a $EPOCHREALTIME"]

        def inside(behind):
            began, ended = map(float, run(behind + timed, "work")[2].split())
            return (ended - began) * 1000
        contenders = ([], ["env", "PVISOR_DRIVER=seccomp"] + pvisor, pvisor)
        yield name, medians(7, [lambda each=each: inside(each) for each in contenders])


def applies(pvisor):
    for count, rounds in ((1000, 7), (100_000, 1)):
        os.makedirs(f"{FOLDER}/home/{count}")
        samples = []
        for i in range(rounds):
            run(pvisor + ["--stage"] + make(f"new{i}", count), str(count))
            applying = run(["pvisor", "apply"], str(count))[0]
            samples.append((run(["cp", "-a", f"new{i}", f"copy{i}"], str(count))[0], applying))
        yield f"{count:,} new files", [statistics.median(column) for column in zip(*samples)]


def in_a_vm(pvisor):
    """Without enough descriptors for virtiofsd, the project is shared by 9p."""
    os.makedirs(f"{FOLDER}/home/vm")
    run(make("src", 3000), "vm")
    run(["sh", "-c", "sleep 1; git init -q; git add .; git -c user.name=a -c user.email=a@a.test commit -qm a; "
                     "tar cf thousand.tar src/0"], "vm")
    script = pvisor + ["--vm", "bash", os.environ["WORLD"] + "/kit/bench/vm_files.sh"]
    with_9p, with_virtiofs = ([int(word) for word in run(["sh", "-c", "git status >/dev/null; exec \"$@\"", "sh"]
                                                         + behind + script, "vm")[2].split()]
                              for behind in (["prlimit", "--nofile=4096"], []))
    for i, name in enumerate(("Unpack 1,000 files", "Search them", "Remove them")):
        yield name, [statistics.median(each) for each in (with_virtiofs[1 + i::6], with_9p[4 + i::6],
                                                          with_virtiofs[4 + i::6])]
    yield "A first `git status` on 3,000 files", [None, with_9p[0], with_virtiofs[0]]


def clear():
    shutil.rmtree(FOLDER, ignore_errors=True)
