"""Runs `pactive` in a fork of a process that has imported it, since imports are most of a command.

Each command still has a process, an environment, a folder and three pipes of its own.
"""

import gc
import importlib
import os
import pkgutil
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from multiprocessing.connection import Connection

_READ_AT_START_UP = ("PYTHON", "LANG", "LC_", "LD_")
_LOADED_ON_DEMAND = (
    "pactive_adapters.bridge.serve",
    "pactive_adapters.command",
    "psutil",
    "tzlocal",
)


class Forker:
    """The test's end of the process that forks. It runs one command at a time."""

    def __init__(self):
        self._start_up = _read_at_start_up(os.environ)
        self._lock = threading.Lock()
        self._socket, theirs = socket.socketpair()
        with theirs:
            # Its streams are pipes too, since Python looks at them once, as it starts.
            self._server = subprocess.Popen(
                [sys.executable, "-P", __file__],
                stdin=theirs,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd="/",
            )
        self._messages = Connection(os.dup(self._socket.fileno()))

    def can_run(self, env, options):
        """Whether it is free, knows the options, and started as Python would with `env`."""
        return (
            not self._lock.locked()
            and options.keys() == {"cwd", "timeout", "encoding"}
            and options["encoding"] is not None
            and _read_at_start_up(env) == self._start_up
        )

    def run(self, argv, *, env, input, cwd, timeout, encoding):
        """As `subprocess.run` with `capture_output`."""
        with self._lock, ThreadPoolExecutor() as pool:
            (stdin, to_stdin), (from_stdout, stdout), (from_stderr, stderr) = (
                os.pipe() for _ in range(3)
            )
            socket.send_fds(self._socket, [b"."], [stdin, stdout, stderr])
            for fd in stdin, stdout, stderr:
                os.close(fd)
            self._messages.send((list(map(os.fsdecode, argv)), env, os.path.abspath(cwd)))
            pid = self._messages.recv()
            pool.submit(_write, to_stdin, input.encode(encoding))
            results = [
                pool.submit(self._messages.recv),
                pool.submit(_read, from_stdout, encoding),
                pool.submit(_read, from_stderr, encoding),
            ]
            try:
                if wait(results, timeout).not_done:
                    raise subprocess.TimeoutExpired(argv, timeout)
            finally:
                if not results[0].done():
                    os.kill(pid, signal.SIGKILL)
        return subprocess.CompletedProcess(argv, *(each.result() for each in results))

    def close(self):
        self._messages.close()
        self._socket.close()
        self._server.kill()
        _, complaints = self._server.communicate()
        assert not complaints, complaints.decode()


def _read_at_start_up(env):
    return {name: value for name, value in env.items() if name.startswith(_READ_AT_START_UP)}


def _write(fd, content):
    with suppress(BrokenPipeError), open(fd, "wb") as pipe:
        pipe.write(content)


def _read(fd, encoding):
    with open(fd, encoding=encoding) as pipe:
        return pipe.read()


def _load_pactive():
    for name in ("pactive_core", "pactive_cli"):
        for module in pkgutil.walk_packages(importlib.import_module(name).__path__, f"{name}."):
            if not module.name.endswith("__main__"):
                importlib.import_module(module.name)
    for name in _LOADED_ON_DEMAND:
        importlib.import_module(name)
    gc.freeze()


def _serve():
    """Fork once for each request, until the tests end."""
    requests, messages = socket.socket(fileno=os.dup(0)), Connection(os.dup(0))
    while pipes := socket.recv_fds(requests, 1, 3)[1]:
        request = messages.recv()
        if not (pid := os.fork()):
            requests.close()
            messages.close()
            _become(pipes, *request)
        for fd in pipes:
            os.close(fd)
        messages.send(pid)
        messages.send(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))


def _become(pipes, argv, env, cwd):
    """Run the command in this process, and exit without freeing each module as Python would."""
    from pactive_cli import main

    code = 0
    try:
        for number, fd in enumerate(pipes):
            os.dup2(fd, number)
            os.close(fd)
        os.chdir(cwd)
        os.environ.clear()
        os.environ.update(env)
        time.tzset()
        sys.argv = argv
        main()
    except SystemExit as leaving:
        code = leaving.code or 0
    except BaseException:  # noqa: BLE001 - the test sees the traceback
        sys.excepthook(*sys.exc_info())
        code = 1
    for thread in threading.enumerate():
        if not thread.daemon and thread is not threading.current_thread():
            thread.join()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)


if __name__ == "__main__":
    _load_pactive()
    _serve()
