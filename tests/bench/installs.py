"""Real package managers, with real packages from the world's own server and an empty cache each time."""
import glob
import json
import os
import shutil
import subprocess
import tarfile

import files

WORLD = os.environ["WORLD"]
SERVED = f"{WORLD}/www/bench"
URL = "https://a.test/bench"


def serve_npm_packages(project):
    """Verdaccio and all that it needs, packed again from `./dev clients`' copy."""
    entries = json.load(open(f"{WORLD}/clients/package-lock.json"))["packages"]
    manifest = {"dependencies": {"verdaccio": entries["node_modules/verdaccio"]["version"]}}
    lock, due = {"": manifest}, ["node_modules/verdaccio"]
    for path in due:
        if path in lock:
            continue
        with tarfile.open(f"{SERVED}/{len(lock)}.tgz", "w:gz", compresslevel=1) as archive:
            archive.add(f"{WORLD}/clients/{path}", "package",
                        filter=lambda member: None if "node_modules" in member.name.split("/") else member)
        lock[path] = {**entries[path], "resolved": f"{URL}/{len(lock)}.tgz", "integrity": None}
        for name in {**entries[path].get("dependencies", {}), **entries[path].get("optionalDependencies", {})}:
            folder = path
            while os.path.join(folder, "node_modules", name) not in entries:
                folder = os.path.dirname(folder)
            due.append(os.path.join(folder, "node_modules", name))
    json.dump(manifest, open(f"{project}/package.json", "w"))
    json.dump({"lockfileVersion": 3, "packages": lock}, open(f"{project}/package-lock.json", "w"))
    return len(lock) - 1


def serve_repository():
    """The system's headers."""
    git = ["git", f"--git-dir={SERVED}/headers.git", "-c", "user.name=a", "-c", "user.email=a@a.test",
           "-c", "gc.auto=0", "-c", "core.compression=1"]
    for words in ("init -q --bare", "--work-tree=/usr/include add -A", "--work-tree=/usr/include commit -qm a",
                  "repack -qad --window=0", "update-server-info"):
        subprocess.run(git + words.split(), check=True)
    return len(subprocess.check_output(git + ["ls-files"]).splitlines())


def serve_wheels():
    wheels = [shutil.copy(wheel, SERVED) for wheel in glob.glob("/usr/share/python-wheels/*.whl")]
    open(f"{SERVED}/wheels.html", "w").write("".join(f'<a href="{os.path.basename(each)}"></a>' for each in wheels))


def rows(pvisor):
    """From start to exit, as a user would time it."""
    home, project = f"{files.FOLDER}/home", f"{files.FOLDER}/home/installs"
    os.makedirs(project)
    os.makedirs(SERVED)
    open(f"{home}/.npmrc", "w").write(f"registry={URL}/\naudit=false\nupdate-notifier=false\nignore-scripts=true\n")
    serve_wheels()
    pip = f"/usr/bin/python3 -m pip install -q --cert {WORLD}/tls/ca.pem --no-index -f {URL}/wheels.html pip setuptools"
    jobs = {f"`npm ci`, {serve_npm_packages(project)} packages": (["--preset", "npm"], "npm ci"),
            f"`git clone`, {serve_repository():,} files": ([], f"git clone -q {URL}/headers.git made"),
            "`pip install pip setuptools`": (["--preset", "pip"], f"{pip} --ignore-installed --prefix made"),
            "The same with `--target`, which moves its files from /tmp": (["--preset", "pip"], f"{pip} --target made")}

    def from_nothing(command):
        caches = ".npm .cache .local/state/pvisor/runs/.caches"
        subprocess.run(f"chmod -Rf u+rwX .local; rm -rf installs/made installs/node_modules {caches}; sync",
                       shell=True, cwd=home, check=True)
        return files.run(command, "installs")[0]
    for name, (flags, command) in jobs.items():
        yield name, files.medians(5, [lambda each=each: from_nothing(each + command.split())
                                      for each in ([], pvisor + flags)])
