#!/usr/bin/python3 -S
"""replace_in_bursts.py MOUNTINFO: replaces every token* file at once, 20 times, and waits for each to be hidden."""
import glob
import os
import sys
import time


def hidden():
    with open(sys.argv[1]) as mounts:
        return mounts.read().count("/token")


names = glob.glob("token*")
for burst in range(20):
    for name in names:
        with open("." + name, "w") as file:
            file.write("secret")
    for name in reversed(names):
        os.rename("." + name, name)
    deadline = time.time() + 10
    while hidden() < len(names):
        if time.time() >= deadline:
            sys.exit(f"after burst {burst}, only {hidden()} of {len(names)} files were hidden again")
print("hidden")
