#!/usr/bin/python3
"""random_file_operations.py SEED COUNT [TAG]: changes the current folder, in the same way for the same seed.

With `list` for a seed, it prints all that two equal trees must share."""
import contextlib
import os
import random
import shutil
import stat
import sys

NAMES = ["a", "b", "c", "d e", "-f", "a.b", "\u00e9", os.fsdecode(b"\xff")]


def entries(folder="."):
    for name in sorted(os.listdir(folder)):
        path = f"{folder}/{name}"
        yield path
        if stat.S_ISDIR(os.lstat(path).st_mode):
            yield from entries(path)


def describe(path):
    mode = os.lstat(path).st_mode
    if stat.S_ISREG(mode):
        with open(path, "rb") as file:
            return oct(mode), file.read()
    return oct(mode), os.readlink(path) if stat.S_ISLNK(mode) else ""


def write(path, how, text):
    if os.path.lexists(path) and not stat.S_ISREG(os.lstat(path).st_mode):
        return
    with open(path, how) as file:
        file.write(text)


def change_once(chance, text):
    paths = list(entries())
    folders = [path for path in paths if stat.S_ISDIR(os.lstat(path).st_mode)]
    old = chance.choice(paths or ["a"])
    new = f"{chance.choice(folders + ['.'])}/{chance.choice(NAMES)}"
    mode = chance.choice([0o700, 0o755, 0o555] if old in folders else [0o600, 0o644, 0o755, 0o444])
    operation = chance.choices([
        lambda: write(new, "w", text), lambda: os.mkdir(new), lambda: write(old, "a", text),
        lambda: write(old, "w", ""), lambda: os.rename(old, new), lambda: os.unlink(old),
        lambda: shutil.rmtree(old) if old in folders and os.access(old, os.W_OK) and all(
            os.access(path, os.W_OK) for path in entries(old) if path in folders) else None,
        lambda: os.symlink(chance.choice(NAMES + ["..", "/nowhere"]), new), lambda: os.mkfifo(new),
        lambda: os.path.islink(old) or os.chmod(old, mode)], [6, 5, 3, 1, 4, 2, 1, 1, 0.3, 2])[0]
    with contextlib.suppress(FileExistsError, FileNotFoundError, IsADirectoryError, NotADirectoryError,
                             PermissionError):
        try:
            operation()
        except OSError as error:
            if error.errno not in (22, 39):  # Into itself, or onto a folder that isn't empty.
                raise


if sys.argv[1] == "list":
    for entry in entries():
        print(ascii((entry, *describe(entry))))
else:
    generator = random.Random(int(sys.argv[1]))
    for step in range(int(sys.argv[2])):
        change_once(generator, f"{''.join(sys.argv[3:])}{sys.argv[1]}.{step};")
