"""Who is alive: the process that carries a claim, and the command that it started."""

import os
from collections.abc import Mapping
from contextlib import suppress

import msgspec

from pactive_core.ledger import posix
from pactive_core.ledger.root import Root
from pactive_core.model.events.runs import Claimed, Reserved
from pactive_core.model.state import State

_FOLDER = "carriers"
_WITHOUT_A_RUN = ("notify-", "decider-", "reply-", "listener-")
"""How the names of the live files begin whose commands belong to no claim or reservation."""
_IDENTIFYING_MARKS = ("PACTIVE_STATE_DIR", "PACTIVE_RUN_ID", "PACTIVE_SOURCE")


class Progress(msgspec.Struct):
    """What a process notes of its work, for whoever has to finish it."""

    began: float | None = None
    """By `posix.awake_seconds`."""
    pid: int | None = None
    started_at: str | None = None
    marks: dict[str, str] = {}
    """These three tell its command from any other."""
    interrupt: bool = False
    """Its command is to get SIGINT before it is stopped."""
    usage: msgspec.Raw = msgspec.Raw(b"null")


class LiveFile:
    """A file whose lock shows that this process is alive, and which can hold a short note."""

    def __init__(self, root: Root, name: str) -> None:
        root.folder(_FOLDER)
        self._path = live_path(root, name)
        self._lock = posix.Lock(self._path, create=True)
        self._lock.try_acquire()
        self._size = os.fstat(self._lock.fd).st_size
        self._progress = Progress()

    def note(self, text: bytes) -> None:
        """Replace the note in one write. It is not synced, since it ends with its processes."""
        self._size = max(self._size, len(text))
        os.pwrite(self._lock.fd, text.ljust(self._size), 0)

    def note_command(self, pid: int, marks: Mapping[str, str], *, interrupt: bool = False) -> None:
        self._note_progress(
            pid=pid, started_at=posix.started_at(pid), marks=identifying(marks), interrupt=interrupt
        )

    def end(self) -> None:
        with suppress(OSError):
            os.unlink(self._path)
        self._lock.close()

    def _note_progress(self, **fields: object) -> None:
        """A full disk must not cost the turn. Without the note, its run's id finds a command."""
        self._progress = msgspec.structs.replace(self._progress, **fields)
        with suppress(OSError):
            self.note(msgspec.json.encode(self._progress))


class Custody(LiveFile):
    """Held from before a claim is on disk until its carrier has nothing more to report."""

    def __init__(self, root: Root, claim: Claimed | Reserved) -> None:
        super().__init__(root, _name(claim))
        self._note_progress(began=posix.awake_seconds())

    def note_usage(self, usage: msgspec.Struct) -> None:
        self._note_progress(usage=msgspec.Raw(msgspec.json.encode(usage)))


def identifying(marks: Mapping[str, str]) -> dict[str, str]:
    """Those of pactive's variables by which a command's processes are found."""
    return {name: marks[name] for name in _IDENTIFYING_MARKS if name in marks}


def is_carried(root: Root, claim: Claimed | Reserved) -> bool:
    return is_held(root, _name(claim))


def is_held(root: Root, name: str) -> bool:
    return posix.is_locked(live_path(root, name))


def live_path(root: Root, name: str) -> str:
    return root.file(_FOLDER, name)


def progress_of(root: Root, claim: Claimed | Reserved) -> Progress:
    return _progress_in(root, _name(claim))


def sweep(root: Root, state: State) -> None:
    """Remove what killed processes left. Like making a live file, it takes the ledger's lock."""
    keep = set(map(_name, state.holds()))
    with suppress(OSError):
        for name in os.listdir(root.file(_FOLDER)):
            if not (name in keep or is_held(root, name) or _is_running(_progress_in(root, name))):
                os.unlink(live_path(root, name))


def stop_command(root: Root, claim: Claimed | Reserved) -> None:
    """Stop all that was started for a claim, if any of it is left."""
    progress = progress_of(root, claim)
    marks = {"PACTIVE_STATE_DIR": root.path, "PACTIVE_RUN_ID": claim.run_id}
    _stop(msgspec.structs.replace(progress, marks=progress.marks or marks))


def stop_strays(root: Root) -> None:
    """Stop the commands that dead processes had started outside a run, such as a listener."""
    try:
        names = [n for n in os.listdir(root.file(_FOLDER)) if n.startswith(_WITHOUT_A_RUN)]
    except OSError:
        return
    for name in names:
        # In this order, the note cannot be that of a process that has taken the file over.
        progress = _progress_in(root, name)
        if progress.pid and not is_held(root, name):
            _stop(progress)


def _stop(progress: Progress) -> None:
    from pactive_core.ledger import processes

    pid, marks = progress.pid, progress.marks
    is_ours = pid and (_is_running(progress) or processes.is_marked_session(pid, marks))
    processes.stop(pid if is_ours else None, marks, interrupt=progress.interrupt)


def _is_running(progress: Progress) -> bool:
    """A pid may have been reused, so it counts only with its start time."""
    started_at = progress.pid and posix.started_at(progress.pid)
    return bool(started_at and started_at == progress.started_at)


def _progress_in(root: Root, name: str) -> Progress:
    try:
        with open(live_path(root, name), "rb") as file:
            return msgspec.json.decode(file.read(), type=Progress)
    except (OSError, msgspec.DecodeError, UnicodeDecodeError):
        return Progress()


def _name(claim: Claimed | Reserved) -> str:
    return f"{os.path.basename(claim.run_id)}-{claim.type}-{claim.at.timestamp()}"
