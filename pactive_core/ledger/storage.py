"""The interface to all that the processes of one state root share.

`codec` turns events into lines, a `Storage` keeps the lines, and `Projection` folds them into
the state. A storage knows nothing of events. There are two: `FileStorage` and `PostgresStorage`.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from typing import NamedTuple, Protocol

from pactive_core.errors import LedgerError
from pactive_core.ledger.root import Root

TAIL_BYTES = 1024
FILE_FOLDERS = ("answers", "artifacts")

_BLOCK_BYTES = 128 * 1024


class LogReplaced(LedgerError):
    """Another log took the place of the one that was open, which cannot be read any more."""


class Log(Protocol):
    """The log, open for reading: lines that end in LF, found by their offset in bytes.

    An implementation has to supply only the attributes and `read`, which may raise `LogReplaced`.
    """

    size: int
    """What lies past the last LF is a torn line, left by a writer that died."""
    version: str
    """A word that changes with every write, and is `NO_LEDGER` before the first."""

    def read(self, start: int, size: int) -> bytes:
        """Return `size` bytes from `start` on, or fewer at the log's end."""

    def tail(self, end: int) -> bytes:
        """Return the last bytes before `end`.

        The log only grows, so if these are still in their place, all before them are too.
        """
        return self.read(max(0, end - TAIL_BYTES), min(end, TAIL_BYTES))

    def first_line(self) -> bytes:
        """Return the first line, or its start if it is torn or very long."""
        head = self.read(0, 64 * 1024)
        return head[: head.find(b"\n") + 1] or head

    def blocks(self, start: int) -> Iterator[bytes]:
        """Yield blocks of whole lines from `start` on. A torn line is left unread."""
        size = _BLOCK_BYTES
        while chunk := self.read(start, size):
            if whole := chunk.rfind(b"\n") + 1:
                yield chunk[:whole]
                start, size = start + whole, _BLOCK_BYTES
            elif len(chunk) < size:
                return
            else:
                size *= 2


class Watch(Protocol):
    """Sleeps until the log changes."""

    def mark(self) -> None:
        """Call before reading the log: `wait` returns at once for any change after this."""

    def wait(self, seconds: float, readable: Sequence[int] = ()) -> list[int]:
        """Sleep until a change, the timeout or a readable descriptor. Return those readable."""

    def close(self) -> None: ...


class Held(Protocol):
    """Something that this process holds to show that it is alive."""

    def release(self) -> None:
        """Free it, and remove it. This never fails."""


class NamedLock(Held, Protocol):
    """A lock that this process holds to show that it is alive, with a few bytes for others."""

    def write(self, content: bytes) -> None:
        """Replace the content at one stroke. It may be padded with spaces, and need not last."""


class Machine(NamedTuple):
    """A machine that has written to a database, or made a round on it."""

    id: str
    last_round_at: datetime | None
    has_daemon: bool
    folder: str = ""
    """Its local folder."""
    take_over: str | None = None
    """If it may be this machine under an earlier id, the command that gives that id back."""


class Origin(NamedTuple):
    """What a storage's identity shows."""

    is_original: bool
    """False for a copy, and for a storage that has no identity yet."""
    sent_seq: int
    """The `seq` of the last send that it knows of."""


class Identity(Protocol):
    """What tells a storage from a copy or a restored backup of it. Writing needs the lock."""

    def origin(self, *, remember: bool = False) -> Origin:
        """Look at the identity. Only with `remember` may that write to a cache."""

    def sent_early(self) -> set[str]:
        """Return the ids of the one-offs that it knows to have been sent before their time."""

    def note_send(self, seq: int, early: list[str]) -> None:
        """Note a send that is in the log, and the one-offs that it sends early. It never fails."""

    def detach(self) -> None:
        """Make it count as a copy until `renew`, and cut it off from the original's processes."""

    def renew(self, seq: int) -> None:
        """Make it an original, whose last send is at `seq`."""


class Storage(Protocol):
    """The log with its lock and its watch, stored files, and which processes are alive.

    A write is durable when it returns. A method that fails raises `OSError` for a fault of this
    machine's files, and `LedgerError` for one of a database. After `LedgerUnreachable`, the next
    call connects anew.
    """

    root: Root
    """The folder for what is local to a machine: caches, and the files of the service."""
    name: str
    """What an error calls the log."""
    identity: Identity
    database: str | None
    """The database's URL without its password, or None for a file."""

    @property
    def machine(self) -> str | None:
        """This machine's id, as `hostname#random`. A file is on one machine, which has none."""

    def now(self) -> datetime:
        """Read the clock that all who share the storage go by."""

    def close(self) -> None:
        """Close what is kept open between calls. A later call opens it again."""

    def secrets(self) -> dict[str, str]:
        """Return the secrets with which this process logs in, by name, for the mask."""
        return {}

    def connects_without_password(self) -> bool:
        """Whether a child, which gets `database` and no password, can use the storage."""

    def pin(self) -> AbstractContextManager[object]:
        """Hold on to the present storage, so that another in its place counts as its loss."""

    def require_present(self) -> None:
        """Raise `LedgerGone` if the pinned storage, or the log that was seen, is there no more."""

    # The log

    def reading(self) -> AbstractContextManager[object]:
        """Group this thread's calls as one read, which may be answered as of its start."""

    def open_log(self) -> AbstractContextManager[Log]:
        """Open the log, without the lock. Before the first write it reads as empty.

        Like `lock` and `save_answer` it may raise `LedgerGone`, so that no second log is begun.
        """

    def read_watermark(self) -> bytes | None:
        """Return the stored watermark, if any. Restoring an older log must not restore it."""

    def lock(self) -> AbstractContextManager[object]:
        """Take the writers' lock, or raise `LedgerBusy`. It is freed if its process dies."""

    def try_lock(self) -> AbstractContextManager[object] | None:
        """Take the writers' lock only if it is free now. This creates nothing."""

    def renew_lock(self) -> None:
        """If this process has the lock, show that its long work goes on, so that others wait."""

    def has_long_writer(self) -> bool:
        """Whether the lock is held, and was renewed a moment ago."""

    def append(self, lines: bytes, end: int, watermark: bytes | None, torn: str | None) -> str:
        """Add lines at `end` and store the watermark, both or neither. Return the new version.

        The caller holds the lock. A torn line at `end` is first set aside under the name `torn`.
        """

    def write_watermark(self, content: bytes) -> None:
        """Store the watermark by itself, under the lock."""

    def replace_log(self, blocks: Iterable[bytes], original: str | None) -> None:
        """Put another log in place at one stroke, under the lock.

        With `original`, the old one is kept under that name.
        """

    def watch(self) -> Watch: ...

    # Stored files. A name is `FOLDER/NAME` with one of `FILE_FOLDERS`, or that of a torn line or
    # an old log that was set aside.

    def save_file(self, name: str, content: bytes) -> None:
        """Store a file, or replace it at one stroke."""

    def read_file(self, name: str) -> bytes | None: ...

    def file_names(self) -> list[str]:
        """Return the names of all stored files, in order."""

    def remove_file(self, name: str) -> None:
        """Remove a stored file, if there is one."""

    def save_answer(self, name: str, content: bytes) -> None:
        """Store an answer that is too long for the log. `name` begins with `answers/`."""
        self.save_file(name, content)

    def read_answer(self, name: str) -> str | None:
        """Return a stored answer, or None if the log was copied without it."""
        content = self.read_file(f"answers/{name.rpartition('/')[2]}")
        return None if content is None else content.decode(errors="replace")

    # Liveness, as every machine sees it

    def hold_worker(self, id: str) -> Held:
        """Show that an outbox worker is alive. `id` is new, and fit to be a file's name."""

    def live_workers(self) -> set[str]:
        """Return the workers' ids. On a database, one counts until it has been gone for 30 s."""

    def machines(self) -> list[Machine]:
        """Return the machines by id. A file has none."""

    def stamp_round(self) -> None:
        """Note for `machines` that this one has just made a round. This needs no lock."""

    # Liveness of this machine's processes

    def hold(self, name: str) -> NamedLock:
        """Take a named lock, if it is free. A dead process's is freed, and keeps its content."""

    def is_held(self, name: str) -> bool: ...

    def lock_names(self) -> list[str]:
        """Return the names of all locks that are held, or were left by a dead process."""

    def read_lock(self, name: str) -> bytes:
        """Return what the lock's process last wrote, if anything."""

    def remove_lock(self, name: str) -> None: ...

    def lock_daemon(self) -> AbstractContextManager[object]:
        """Take the lock of this machine's one daemon, or raise `WrongState`."""

    def has_daemon(self) -> bool: ...


def unreadable(storage: Storage, error: OSError) -> LedgerError:
    """Return the error to show for a failed read."""
    return LedgerError(
        f"cannot read {error.filename or storage.name}: {error.strerror or error}",
        "Check PACTIVE_STATE_DIR, and that the folder is yours.",
    )
