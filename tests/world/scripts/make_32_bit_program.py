#!/usr/bin/python3
"""make_32_bit_program.py FILE: writes a program for this processor's 32-bit mode, which only calls exit(0)."""
import os
import struct
import sys

MACHINE, FLAGS, CODE = {"x86_64": (3, 0, "b801000000 31db cd80"),
                        "aarch64": (40, 0x5000000, "0000a0e3 0170a0e3 000000ef")}[os.uname().machine]
BASE, HEADERS = 0x10000, 52 + 32
code = bytes.fromhex(CODE)
header = struct.pack("<16s2H5I6H", b"\x7fELF\1\1\1", 2, MACHINE, 1, BASE + HEADERS, 52, 0, FLAGS, 52, 32, 1, 0, 0, 0)
segment = struct.pack("<8I", 1, 0, BASE, BASE, HEADERS + len(code), HEADERS + len(code), 5, 0x10000)
os.write(os.open(sys.argv[1], os.O_WRONLY | os.O_CREAT, 0o755), header + segment + code)
