"""Who is alive: the process that carries a claim, and the command that it started."""

import os
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from pactive_core.ledger import posix
from pactive_core.ledger.root import Root
from pactive_core.model.slices.runs import Claimed, Reserved
from pactive_core.model.state import State

if TYPE_CHECKING:
    import psutil

_FOLDER = "carriers"
_CHORES = ("notify-", "decider-", "reply-")
"""How the names of the live files begin whose commands belong to no claim or reservation."""
_NOTE_BYTES = 128
_START_TIME_SLACK_SECONDS = 3


class LiveFile:
    """A file whose lock shows that this process is alive, and which can hold a short note."""

    def __init__(self, root: Root, name: str) -> None:
        root.folder(_FOLDER)
        self._path = live_path(root, name)
        self._lock = posix.Lock(self._path, create=True)
        self._lock.try_acquire()

    def note(self, text: bytes) -> None:
        """Not synced, since it means nothing after a power loss."""
        os.pwrite(self._lock.fd, text.ljust(_NOTE_BYTES), 0)

    def note_command(self, pid: int) -> None:
        """A full disk must not cost the turn. Without the note, its run's id finds a command."""
        with suppress(OSError):
            self.note(f"{pid} {time.time()}".encode())

    def end(self) -> None:
        with suppress(OSError):
            os.unlink(self._path)
        self._lock.close()


class Custody(LiveFile):
    """Held from before a claim is on disk until its carrier has nothing more to report."""

    def __init__(self, root: Root, claim: Claimed | Reserved) -> None:
        super().__init__(root, _name(claim))


def is_carried(root: Root, claim: Claimed | Reserved) -> bool:
    return is_held(root, _name(claim))


def is_held(root: Root, name: str) -> bool:
    return posix.is_locked(live_path(root, name))


def live_path(root: Root, name: str) -> str:
    return root.file(_FOLDER, name)


def sweep(root: Root, state: State) -> None:
    """Remove what killed processes left. Like making a live file, it takes the ledger's lock."""
    keep = set(map(_name, state.holds()))
    with suppress(OSError):
        for name in os.listdir(root.file(_FOLDER)):
            if name not in keep and not is_held(root, name):
                os.unlink(live_path(root, name))


def stop_command(root: Root, claim: Claimed | Reserved) -> None:
    """Stop the process group that was started for a claim, if any of it is left."""
    _stop_noted(claim.run_id, *_noted_command(root, _name(claim)))


def stop_strays(root: Root) -> None:
    """Stop the commands that dead processes had started for their chores, such as a notice."""
    try:
        names = [name for name in os.listdir(root.file(_FOLDER)) if name.startswith(_CHORES)]
    except OSError:
        return
    for name in names:
        # In this order, the note cannot be that of a process that has taken the file over.
        pid, started_at = _noted_command(root, name)
        if pid and not is_held(root, name):
            _stop_noted(None, pid, started_at)


def stop_child(pid: int) -> None:
    """Stop the group of a command that this process started, and wait for all of it."""
    import psutil

    _stop(pid, [each for each in psutil.process_iter() if posix.group_of(each.pid) == pid])


def _stop_noted(run_id: str | None, pid: int | None, started_at: float) -> None:
    import psutil

    groups: dict[int, list[psutil.Process]] = {}
    for process in psutil.process_iter():
        group = posix.group_of(process.pid)
        if group and (group == pid if pid else group != os.getpgrp()):
            groups.setdefault(group, []).append(process)
    for group, members in groups.items():
        if any(_is_ours(member, run_id, pid, started_at) for member in members):
            _stop(group, members)


def _noted_command(root: Root, name: str) -> tuple[int | None, float]:
    try:
        with open(live_path(root, name), "rb") as file:
            pid, started_at = file.read().split()
            return int(pid), float(started_at)
    except (OSError, ValueError):
        return None, 0


def _is_ours(
    process: "psutil.Process", run_id: str | None, pid: int | None, started_at: float
) -> bool:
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
        return is_candidate and process.environ().get("PACTIVE_RUN_ID", "") == run_id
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


def _name(claim: Claimed | Reserved) -> str:
    return f"{os.path.basename(claim.run_id)}-{claim.type}-{claim.at.timestamp()}"
