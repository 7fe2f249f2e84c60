#!/usr/bin/python3
"""Runs a command as if its user's epoll watches ran out once its reactor had its own."""
import ctypes
import errno
import os
import sys

ALLOW, ERRNO, ADD, EQUAL, AT_LEAST = 0x7fff0000, 0x50000, 1, 4, 5


class Comparison(ctypes.Structure):
    _fields_ = [("argument", ctypes.c_uint), ("operator", ctypes.c_uint), ("value", ctypes.c_uint64 * 2)]


seccomp = ctypes.CDLL("libseccomp.so.2")
seccomp.seccomp_init.restype = ctypes.c_void_p
program = ctypes.c_void_p(seccomp.seccomp_init(ALLOW))
when = (Comparison * 2)((1, EQUAL, (ADD, 0)), (2, AT_LEAST, (7, 0)))
call = seccomp.seccomp_syscall_resolve_name(b"epoll_ctl")
assert seccomp.seccomp_rule_add_array(program, ERRNO | errno.ENOSPC, call, 2, when) == 0
assert seccomp.seccomp_load(program) == 0
os.execvp(sys.argv[1], sys.argv[1:])
