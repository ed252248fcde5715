"""Who is alive: the process that carries a claim, and the command that it started."""

import os
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from pactive_core.ledger import posix
from pactive_core.ledger.root import Root
from pactive_core.model.slices.runs import Claimed

if TYPE_CHECKING:
    import psutil

_FOLDER = "carriers"
_START_TIME_SLACK_SECONDS = 3


class Custody:
    """Held from before a claim is on disk until its carrier has nothing more to report."""

    def __init__(self, root: Root, claim: Claimed) -> None:
        root.folder(_FOLDER)
        self._path = _path(root, claim)
        self._lock = posix.Lock(self._path, create=True)
        self._lock.try_acquire()

    def note_command(self, pid: int) -> None:
        """Not synced, since a power loss ends the command too."""
        os.pwrite(self._lock.fd, f"{pid} {time.time()}".ljust(40).encode(), 0)

    def end(self) -> None:
        with suppress(OSError):
            os.unlink(self._path)
        self._lock.close()


def is_carried(root: Root, claim: Claimed) -> bool:
    return posix.is_locked(_path(root, claim))


def sweep(root: Root, in_flight: list[Claimed]) -> None:
    """Remove what killed carriers left. Call it under the ledger's lock."""
    keep = {_path(root, claim) for claim in in_flight}
    with suppress(OSError):
        for entry in os.scandir(root.file(_FOLDER)):
            if entry.path not in keep and not posix.is_locked(entry.path):
                os.unlink(entry.path)


def stop_command(root: Root, claim: Claimed) -> None:
    """Stop the process group that was started for a claim, if any of it is left."""
    import psutil

    pid, started_at = _noted_command(root, claim)
    groups: dict[int, list[psutil.Process]] = {}
    for process in psutil.process_iter():
        group = posix.group_of(process.pid)
        if group and (group == pid if pid else group != os.getpgrp()):
            groups.setdefault(group, []).append(process)
    for group, members in groups.items():
        if any(_is_ours(member, claim.run_id, pid, started_at) for member in members):
            _stop(group, members)


def _noted_command(root: Root, claim: Claimed) -> tuple[int | None, float]:
    try:
        with open(_path(root, claim), "rb") as file:
            pid, started_at = file.read().split()
            return int(pid), float(started_at)
    except (OSError, ValueError):
        return None, 0


def _is_ours(process: "psutil.Process", run_id: str, pid: int | None, started_at: float) -> bool:
    """A pid may have been reused, so it counts only with its start time or our run's id.

    With no pid, the carrier died as it started the command, which leads its own group.
    """
    import psutil

    try:
        if (
            process.pid == pid
            and abs(process.create_time() - started_at) < _START_TIME_SLACK_SECONDS
        ):
            return True
        is_candidate = pid is not None or posix.group_of(process.pid) == process.pid
        return is_candidate and process.environ().get("PACTIVE_RUN_ID") == run_id
    except psutil.Error:
        return False


def _stop(group: int, members: "list[psutil.Process]") -> None:
    import psutil

    def has_ended(process: psutil.Process) -> bool:
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.Error:
            return True

    posix.stop_group(group, lambda: all(map(has_ended, members)))


def _path(root: Root, claim: Claimed) -> str:
    return root.file(_FOLDER, f"{os.path.basename(claim.run_id)}-{claim.at.timestamp()}")
