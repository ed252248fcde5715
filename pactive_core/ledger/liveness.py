"""Which processes are alive, and what each has started, from the storage's named locks."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Literal

import msgspec

from pactive_core.ledger import codec, posix
from pactive_core.ledger.storage import NamedLock, Storage
from pactive_core.model.events.runs import Claimed, Reserved
from pactive_core.model.state import State

Lease = Claimed | Reserved
"""The event that gives one process a run: to deliver it, or to run its checks."""
_Kind = Literal[
    "session", "notify", "decider", "reply", "listener", "worktree", "request", "command"
]
Work = Lease | tuple[_Kind, str]
"""What a process can be alive for: a lease, or a kind of work and the id that it is done for."""

_COMMANDS_WITHOUT_A_LEASE = ("notify-", "decider-", "reply-", "listener-")
_IDENTIFYING_VARIABLES = ("PACTIVE_STATE_DIR", "PACTIVE_RUN_ID", "PACTIVE_SOURCE", "PACTIVE_BRANCH")
_FOREIGN = "pid-"


class Progress(msgspec.Struct):
    """What a process writes of its work, for whoever has to finish it."""

    began: float | None = None
    """By `posix.awake_seconds`."""
    pid: int | None = None
    started_at: str | None = None
    env: dict[str, str] = msgspec.field(default_factory=dict, name="marks")
    """With `pid` and `started_at`, it tells the command from any other."""
    interrupt: bool = False
    """Its command is to get SIGINT before it is stopped."""
    usage: msgspec.Raw = msgspec.Raw(b"null")

    @property
    def is_running(self) -> bool:
        """Whether the command's own process is alive."""
        return bool(self.pid and _is_running(self.pid, self.started_at))


class LivenessLock:
    """A lock that shows this process to be alive, and holds its progress or presence."""

    def __init__(self, lock: NamedLock) -> None:
        self.write, self.release = lock.write, lock.release
        self._progress = Progress()

    def write_command(self, pid: int, env: Mapping[str, str], *, interrupt: bool = False) -> None:
        """Say which command was started, so that another process can stop it."""
        started_at = posix.started_at(pid)
        self.write_progress(
            pid=pid, started_at=started_at, env=identifying(env), interrupt=interrupt
        )

    def renew(self) -> None:
        """Count its timeout from now. A process that waits for the database is not frozen."""
        self.write_progress(began=posix.awake_seconds())

    def write_usage(self, usage: msgspec.Struct) -> None:
        self.write_progress(usage=msgspec.Raw(msgspec.json.encode(usage)))

    def write_progress(self, **fields: object) -> None:
        """Update these fields of its `Progress`."""
        self._progress = msgspec.structs.replace(self._progress, **fields)
        with suppress(OSError):  # A full disk must not fail the turn. The run id finds its command.
            self.write(msgspec.json.encode(self._progress))


class Liveness:
    """The liveness locks of one state root. `hold` and `sweep` need the ledger's lock."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage

    def hold(self, work: Work) -> LivenessLock:
        """Show that this process does the work. Hold a lease before it is on disk."""
        lock = LivenessLock(self._storage.hold(_name(work)))
        if isinstance(work, Lease):
            lock.renew()
        return lock

    def is_held(self, work: Work) -> bool:
        """Whether a live process does the work."""
        return self._storage.is_held(_name(work))

    def host_is_alive(self, holder: str) -> bool:
        """Whether the process that has a session open is alive, be it ours or a foreign one."""
        if not holder.startswith(_FOREIGN):
            return self.is_held(("session", holder))
        pid, _, started_at = holder.removeprefix(_FOREIGN).partition("-")
        return pid.isdecimal() and _is_running(int(pid), started_at)

    def read(self, work: Work) -> bytes:
        """Return what the work's process last wrote, if anything."""
        return self._storage.read_lock(_name(work))

    def progress(self, work: Work) -> Progress:
        return self._progress(_name(work))

    def strays(self) -> Iterator[Progress]:
        """Yield the commands that dead processes started with no lease, such as a listener."""
        for name in self._storage.lock_names():
            if name.startswith(_COMMANDS_WITHOUT_A_LEASE):
                # In this order, it cannot be that of a process that has taken the lock over.
                progress = self._progress(name)
                if progress.pid and not self._storage.is_held(name):
                    yield progress

    def sweep(self, state: State) -> None:
        """Remove the locks that killed processes left."""
        keep = set(map(_name, state.leases()))
        with suppress(OSError):
            for name in self._storage.lock_names():
                is_in_use = name in keep or self._storage.is_held(name)
                if not (is_in_use or self._progress(name).is_running):
                    self._storage.remove_lock(name)

    def _progress(self, name: str) -> Progress:
        return codec.decode_or_none(self._storage.read_lock(name), Progress) or Progress()


def foreign_holder(pid: int) -> str:
    """Name a host's process, which holds no lock of ours, by its pid and its start time."""
    return f"{_FOREIGN}{pid}-{posix.started_at(pid)}"


def identifying(env: Mapping[str, str]) -> dict[str, str]:
    """Return those of pactive's variables by which a command's processes are found."""
    return {name: env[name] for name in _IDENTIFYING_VARIABLES if name in env}


def _is_running(pid: int, started_at: str | None) -> bool:
    """Whether the process lives. A pid may be reused, so its start time must match too."""
    return started_at is not None and posix.started_at(pid) == started_at


def _name(work: Work) -> str:
    if isinstance(work, Lease):
        return f"{os.path.basename(work.run_id)}-{work.type}-{work.at.timestamp()}"
    kind, id = work
    return f"{kind}-{os.path.basename(id.rpartition('#')[2])}"
