#!/usr/bin/python3
"""Uses a fork server, a pool and a manager, which talk over Unix sockets. Prints 3."""
import multiprocessing

if __name__ == "__main__":
    context = multiprocessing.get_context("forkserver")
    with context.Pool(2) as pool, context.Manager() as manager:
        print(sum(manager.list(pool.map(abs, [-1, -2]))))
