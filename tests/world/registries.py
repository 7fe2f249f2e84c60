"""Makes one package, `greeting`, in a Python index, a Go proxy, a Cargo registry and a Maven repository."""
import hashlib
import io
import json
import pathlib
import subprocess
import tarfile
import zipfile


def write(path, text):
    path = pathlib.Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def write_zip(path, files):
    write(path, "")
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)


wheel = "greeting-1.0-py3-none-any.whl"
write("simple/greeting/index.html", f'<a href="{wheel}">{wheel}</a>')
write_zip(f"simple/greeting/{wheel}", {
    "greeting.py": 'print("installed")\n',
    "greeting-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n",
    "greeting-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    "greeting-1.0.dist-info/RECORD": "greeting.py,,\n"})

versions, module = "go/a.test/greeting/@v", "module a.test/greeting\n"
write(f"{versions}/v1.0.0.info", '{"Version": "v1.0.0"}')
write(f"{versions}/v1.0.0.mod", module)
write_zip(f"{versions}/v1.0.0.zip", {
    "a.test/greeting@v1.0.0/go.mod": module,
    "a.test/greeting@v1.0.0/greeting.go": 'package greeting\nconst Text = "installed"\n'})

crate = pathlib.Path("crates/greeting/1.0.0/download")
write(crate, "")
with tarfile.open(crate, "w:gz") as archive:
    for name, text in {"Cargo.toml": '[package]\nname = "greeting"\nversion = "1.0.0"\n',
                       "src/lib.rs": 'pub const TEXT: &str = "installed";\n'}.items():
        member = tarfile.TarInfo(f"greeting-1.0.0/{name}")
        member.size = len(text)
        archive.addfile(member, io.BytesIO(text.encode()))
write("index/config.json", '{"dl": "http://a.test/crates"}')
write("index/gr/ee/greeting", json.dumps({"name": "greeting", "vers": "1.0.0", "deps": [], "features": {},
                                          "cksum": hashlib.sha256(crate.read_bytes()).hexdigest()}))
subprocess.run("git init -q && git add . && git -c user.name=tester -c user.email=tester@a.test commit -qm first && "
               "git update-server-info", shell=True, cwd="index", check=True)

artifact = "maven/test/greeting/1.0/greeting-1.0"
write(f"{artifact}.pom", "<project><modelVersion>4.0.0</modelVersion><groupId>test</groupId>"
                         "<artifactId>greeting</artifactId><version>1.0</version></project>")
write_zip(f"{artifact}.jar", {"greeting": "installed\n"})
