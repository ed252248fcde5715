"""Runs `pactive daemon`, which on SIGUSR1 starts to log its steps and may die at one of them.

A step is each write, sync and rename, and each start and end of a receipt or a post. The file
`strike` names the step to die at, and the file `steps` gets the log. Arguments: the folder of
those, the channel's name, and the rig's constants as JSON.
"""

import json
import os
import pkgutil
import signal
import stat
import sys
import threading
from collections import Counter
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from pactive_core.channel_conformance.basics import channel_class
from pactive_core.features.inbox.jobs.channel import ChannelJob
from pactive_core.ledger import root

_AUDITED = {"os.rename", "os.link", "os.remove", "os.mkdir", "os.truncate"}
_write = os.write


class _Steps:
    """Counts the steps. A profiler would see them too, but makes rendering many times slower."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._lock = folder, threading.RLock()
        self._log = os.open(folder / "steps", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        self._counts = Counter[str]()
        self._strike: str | None = None

    def arm(self, *_: object) -> None:
        with self._lock:
            self._counts.clear()
            self._strike = (self._folder / "strike").read_text()
            _write(self._log, b"armed\n")

    def on_audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in _AUDITED or (event == "open" and arguments[2] & os.O_CREAT):
            self._step(event.removeprefix("os."))

    def before(self, name: str) -> None:
        """Put a step before a function of `os` that has no audit event, if it is given a file."""
        call = getattr(os, name)

        def stepping(fd: int, *arguments: Any) -> Any:
            if stat.S_IFMT(os.fstat(fd).st_mode) in (stat.S_IFREG, stat.S_IFDIR):
                self._step(name)
            return call(fd, *arguments)

        setattr(os, name, stepping)

    def before_writes(self) -> None:
        """Put a step before `write_all`, through which the ledger and its files are written."""
        call = root.write_all

        def stepping(*arguments: Any) -> None:
            self._step("write")
            call(*arguments)

        for module in list(sys.modules.values()):
            if vars(module).get("write_all") is call:
                vars(module)["write_all"] = stepping

    def around(self, owner: type, method: str, kind: str) -> None:
        call = getattr(owner, method)

        def stepping(*arguments: Any) -> Any:
            self._step(f"before {kind}")
            result = call(*arguments)
            self._step(f"after {kind}")
            return result

        setattr(owner, method, stepping)

    def _step(self, kind: str) -> None:
        if self._strike is None:
            return
        with self._lock:
            self._counts[kind] += 1
            step = f"{kind} {self._counts[kind]}"
            _write(self._log, f"{step}\n".encode())
            if step == self._strike:
                os.kill(os.getpid(), signal.SIGKILL)


def main(folder: str, channel: str, constants: str) -> None:
    for name, value in json.loads(constants).items():
        owner, _, attribute = name.rpartition(".")
        found = pkgutil.resolve_name(owner)
        assert hasattr(found, attribute), f"there is no {name}"
        setattr(found, attribute, value)
    steps = _Steps(Path(folder))
    sys.addaudithook(steps.on_audit)
    for name in "write", "pwrite", "fsync":
        steps.before(name)
    steps.before_writes()
    steps.around(ChannelJob, "receive", "receipt")
    for name in "send", "send_file":
        steps.around(channel_class(channel), name, "post")
    signal.signal(signal.SIGUSR1, steps.arm)
    sys.argv = ["pactive", "daemon"]
    entry_points(group="console_scripts")["pactive"].load()()


if __name__ == "__main__":
    main(*sys.argv[1:])
