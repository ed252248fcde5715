"""Waits out a ledger that is lost or busy, and repeats a change without making it twice."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from pactive_core.errors import LedgerBusy, LedgerError, LedgerUnreachable
from pactive_core.model.change import Change
from pactive_core.model.events.base import Event

if TYPE_CHECKING:
    from pactive_core.ledger.store import Commit, Store

T = TypeVar("T")

RETRY_SECONDS = 0.5


class OneChange:
    """A `Commit` that makes its change once, however often it is tried.

    A connection may be cut between a commit and its answer. The next try then looks in the log.
    """

    def __init__(self, store: "Store", commit: "Commit") -> None:
        self._store, self._commit = store, commit
        self._in_doubt: Event | None = None
        """The last event of a try whose connection was cut."""

    def __call__(self, decide: Callable[[Change], object]) -> None:
        tried: list[Event] = []

        def unless_made(change: Change) -> None:
            if not (self._in_doubt and is_in_log(self._store, self._in_doubt)):
                start = len(change.events)
                decide(change)
                tried[:] = change.events[start:]

        try:
            self._commit(unless_made)
        except LedgerUnreachable:
            self._in_doubt = tried[-1] if tried else self._in_doubt
            raise


def is_in_log(store: "Store", sought: Event) -> bool:
    """Return whether an event was stored, though its change was seen to fail."""
    with store.history.lines() as lines:
        found = lines.event_numbered(sought.seq)
    is_of_its_run = getattr(found, "run_id", None) == getattr(sought, "run_id", None)
    return bool(found and is_of_its_run and (found.at, found.type) == (sought.at, sought.type))


def is_lost(fault: LedgerError) -> bool:
    return isinstance(fault, LedgerUnreachable)


def is_busy_or_lost(fault: LedgerError) -> bool:
    return isinstance(fault, LedgerBusy | LedgerUnreachable)


def when_back(
    call: Callable[[], T],
    may_wait: Callable[[], bool],
    may_pass: Callable[[LedgerError], bool] = is_lost,
    pause: float = RETRY_SECONDS,
) -> T:
    """Call it, and again after each fault that `may_pass`, for as long as `may_wait` says so."""
    while True:
        try:
            return call()
        except LedgerError as fault:
            if not (may_pass(fault) and may_wait()):
                raise
        time.sleep(pause)


def for_seconds(seconds: float) -> Callable[[], bool]:
    """Return a `may_wait` that is true from now until that many seconds have passed."""
    until = time.monotonic() + seconds
    return lambda: time.monotonic() < until


def commit_when_back(
    store: "Store",
    commit: "Commit",
    may_wait: Callable[[], bool],
    decide: Callable[[Change], object],
) -> None:
    """Make one change, as soon as the database allows."""
    once = OneChange(store, commit)
    when_back(lambda: once(decide), may_wait)
