#!/usr/bin/python3
"""change_every_way.py FILE: tries each kind of change on the file, and names those that worked."""
import os
import sys

path = sys.argv[1]
WAYS = {
    "write": lambda: open(path, "a").close(),
    "truncate": lambda: os.truncate(path, 1),
    "truncate-on-open": lambda: os.open(path, os.O_RDONLY | os.O_TRUNC),
    "chmod": lambda: os.chmod(path, 0o666),
    "fchmod": lambda: os.fchmod(os.open(path, os.O_RDONLY), 0o666),
    "chown": lambda: os.chown(path, -1, os.getgid()),
    "utime": lambda: os.utime(path, (1, 1)),
    "setxattr": lambda: os.setxattr(path, "user.mark", b"x"),
    "rename": lambda: (os.rename(path, path + "~"), os.rename(path + "~", path)),
    "unlink": lambda: os.unlink(path)}


def works(way):
    try:
        way()
    except OSError as error:
        return error.errno == 95  # Allowed, on a filesystem without extended attributes.
    return True


print(*[name for name, way in WAYS.items() if works(way)])
