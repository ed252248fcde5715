"""Real processes that start with pactive loaded, so that a fault meets work and not imports.

Only a process without threads may fork, so what uses this runs as a program of its own.
"""

import importlib
import os
import pkgutil
import sys
import threading
import traceback

import pactive_cli.commands
import pactive_core

_LOADED_ON_DEMAND = (
    "pactive_adapters.bridge.serve",
    "pactive_adapters.command",
    "pactive_cli.program",
    "psutil",
    "tzlocal",
)


def load_pactive():
    for package in (pactive_core, pactive_cli.commands):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            importlib.import_module(module.name)
    for name in _LOADED_ON_DEMAND:
        importlib.import_module(name)


def join_threads():
    for thread in threading.enumerate():
        if thread is not threading.current_thread():
            thread.join()


def fork(work):
    """The pid of a child that does `work` and exits: with 70 if that raises."""
    join_threads()
    sys.stdout.flush()
    if pid := os.fork():
        return pid
    code = 0
    try:
        work()
    except SystemExit as leaving:
        code = leaving.code or 0
    except BaseException:  # noqa: BLE001 - the parent sees the code
        traceback.print_exc()
        code = 70
    finally:
        try:
            sys.stdout.flush()
            sys.stderr.flush()
        finally:
            os._exit(code)


def fork_command(args, stdin, stdout, stderr, env=()):
    """The pid of a child that runs `pactive`, with these descriptors and no others."""

    def run():
        for number, fd in enumerate((stdin, stdout, stderr)):
            os.dup2(fd, number)
        os.closerange(3, 1024)
        # The old streams remember what kind of file they were opened on.
        sys.stdin, sys.stdout, sys.stderr = (
            os.fdopen(fd, mode, closefd=False) for fd, mode in enumerate("rww")
        )
        os.environ.update(env)
        sys.argv = ["pactive", *args]
        pactive_cli.main()

    return fork(run)
