"""Keeps the index near to the log's end, and reads rows as if it were at the end.

The file covers the log up to some position. The rows of the lines after that are kept in memory,
so a small ledger needs no file, and a file that cannot be used or written changes no result.
"""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from typing import Protocol, TypeVar, cast
from zlib import crc32

from pactive_core.ledger import cache, posix, progress
from pactive_core.ledger.index import rows
from pactive_core.ledger.index.lines import Lines
from pactive_core.ledger.index.pages import Numbers, Page, Range, Row
from pactive_core.ledger.index.rows import Position, Steps
from pactive_core.ledger.root import Root
from pactive_core.ledger.storage import Storage
from pactive_core.model.events.runs import RunEvent

T = TypeVar("T")

RECENT_BYTES = 64 * 1024
"""Fewer lines than this take less time to read again than the file takes to sync."""
STEP_BYTES = 4 * 1024 * 1024
"""The lines of a usual transaction, and the most that are indexed under the ledger's lock."""
ALL_ROWS = sys.maxsize

_FILE = "index.sqlite"
_STALL_SECONDS = 10.0


class Sorted(Protocol):
    def rows(self, low: str, high: str, most: int) -> list[Row]:
        """Return the last `most` rows in a range, last first."""


def delete(root: Root) -> None:
    """Delete the index. This needs no lock, and processes that use it go on with a new one."""
    for name in (_FILE, f"{_FILE}-journal"):
        with suppress(FileNotFoundError):
            os.unlink(root.file("cache", name))


class Index:
    """One process's access to the index. Threads may share it."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._root = storage.root
        self._path = storage.root.file("cache", _FILE)
        self._mutex = threading.Lock()
        self._recent, self._recent_from, self._recent_to = Page(), Position(), Position()
        self._gave_up_at: int | None = None

    def read(
        self,
        lines: Lines,
        ranges: Sequence[Range],
        most: int = ALL_ROWS,
        before_long_build: Callable[[], None] | None = None,
    ) -> list[list[Row]]:
        """Return each range's last `most` rows, last first. They cover at least the `lines`.

        A key may come twice, and then its numbers are to be `combined`.
        """
        end = lines.end

        def look_up(stored: Sorted, position: Position) -> list[list[Row]]:
            with self._mutex:
                self._read_recent(lines, stored, position)
                parts = stored, self._recent
                return [_rows_in(parts, *each, most) for each in ranges]

        def unless_behind(stored: Sorted, position: Position) -> list[list[Row]] | int:
            missing = end - position.end
            return look_up(stored, position) if missing < RECENT_BYTES else missing

        if end < RECENT_BYTES:
            return look_up(Page(), Position())
        for _ in range(2):  # Damage may show only in what is read after the first build.
            found = self._with_file(lines, unless_behind)
            if not isinstance(found, int):
                return found
            if (is_long := found > STEP_BYTES) and before_long_build:
                before_long_build()
            if self._gave_up_at is not None and abs(end - self._gave_up_at) < RECENT_BYTES:
                break
            self._gave_up_at = None if self._build(lines, wait=is_long) else end
        return self._with_file(lines, look_up)

    def advance(self, lines: Lines, size: int) -> None:
        """Index about `size` more bytes of the log, unless another process is at it."""
        for _ in range(0, size, STEP_BYTES):
            self._take_step(lines, min(size, STEP_BYTES), patience=0)

    def _with_file(self, lines: Lines, use: Callable[[Sorted, Position], T]) -> T:
        """Call `use` with the file's rows, or with none if they are not right for this log."""
        from pactive_core.ledger.index import database  # A small ledger does without sqlite3.

        try:
            with database.transaction(self._path) as stored:
                if stored.position.is_in(lines.log):
                    return use(stored, stored.position)
        except database.Damaged:
            with suppress(OSError):
                delete(self._root)
        except OSError:
            pass
        return use(Page(), Position())

    def _covered(self, lines: Lines) -> int:
        return self._with_file(lines, lambda _, position: position.end)

    def _read_recent(self, lines: Lines, stored: Sorted, position: Position) -> None:
        if self._recent_from != position or not self._recent_to.is_in(lines.log):
            self._recent, self._recent_from, self._recent_to = Page(), position, position
        while (start := self._recent_to).end < lines.end:
            # Each addition takes time for all rows so far, so the steps grow with those.
            stop = min(lines.end, start.end + STEP_BYTES + (start.end - position.end) // 4)
            new, reached = _next_rows(lines, (stored, self._recent), start, stop)
            self._recent.add(new)
            self._recent_to = reached

    def _build(self, lines: Lines, *, wait: bool) -> bool:
        """Bring the file up to the end of the lines, and return whether that worked.

        Processes that race take turns, each going on from the last step that any of them made.
        """
        end, covered, moved_at = lines.end, self._covered(lines), time.monotonic()
        with suppress(OSError), progress.Work(self._storage, "indexing the ledger", end) as work:
            while covered < end and time.monotonic() - moved_at < _STALL_SECONDS:
                work.reached(covered)
                if not (self._take_step(lines, _step_after(covered), 0.5 if wait else 0) or wait):
                    break
                if (reached := self._covered(lines)) > covered:
                    covered, moved_at = reached, time.monotonic()
        return covered >= end

    def _take_step(self, lines: Lines, size: int, patience: float) -> bool:
        """Index `size` more bytes, or return False if the builders' lock stays taken."""
        from pactive_core.ledger.index import database

        if not cache.readers_may_save(self._root):
            raise PermissionError(self._path)
        lock_path = os.path.join(self._root.folder("cache"), "index.lock")
        with closing(posix.Lock(lock_path, create=True)) as lock:
            if not lock.acquire(patience):
                return False
            with self._storage.open_log() as log:
                if log.tail(end := lines.end) != lines.log.tail(end):
                    raise OSError("the log was replaced, and the file is for the new one")
            try:
                with database.transaction(self._path, write=True) as stored:
                    if not (start := stored.position).is_in(lines.log):
                        raise database.Damaged
                    if start.end < end:
                        stored.add(*_next_rows(lines, [stored], start, min(end, start.end + size)))
            except database.Damaged:
                delete(self._root)
        return True


def steps_in(lines: Lines, found: Iterable[Row], end: int) -> Steps:
    """Return the steps before `end` that a run's rows point to."""
    offsets = sorted(offset for _, some in found for offset in some if offset < end)
    return [(offset, cast(RunEvent, lines.event_at(offset))) for offset in offsets]


def _step_after(covered: int) -> int:
    """Return the size of a build's next step.

    Run ids are random, so a step that is small beside the index rewrites a page for each run.
    """
    return min(max(STEP_BYTES, covered // 16), 4 * STEP_BYTES)  # A step is made in memory.


def _rows_in(parts: Sequence[Sorted], low: str, high: str, most: int = ALL_ROWS) -> list[Row]:
    found: list[Row] = []
    for part in parts:
        found += part.rows(low, high, most)
    return sorted(found, reverse=True)[:most] if found else found


def _next_rows(
    lines: Lines, known: Sequence[Sorted], start: Position, end: int
) -> tuple[dict[str, Numbers], Position]:
    """Return the rows of the lines from `start` that begin before `end`, and where those end."""

    def earlier_steps(run_id: str) -> Steps:
        found = (row for each in rows.steps_of(run_id, end) for row in _rows_in(known, *each))
        return steps_in(lines, found, end)

    end = lines.next_start(end - 1)
    new, at = rows.rows_of(lines.events(start.end, end), start.at, earlier_steps)
    return new, Position(end, crc32(lines.log.tail(end)), at)
