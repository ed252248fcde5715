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
