"""The database's `Watch`, which the process's session wakes."""

import os
import time
import weakref
from collections.abc import Callable, Sequence

from pactive_core.ledger.postgres.bell import Bell
from pactive_core.ledger.postgres.session import Interest, Session
from pactive_core.ledger.storage import Watch

# A sleep does not count the time that the machine is suspended.
_LONGEST_SLEEP_SECONDS = 5.0


class _Alarm:
    """The part of a watch that the session holds, so that a dropped watch is still collected."""

    def __init__(self, session: Session) -> None:
        self.bell, self.seen, self.pid = Bell(), "", os.getpid()
        self._session, self._interest = session, Interest(on_write=self._on_write)

    def start(self) -> None:
        self._session.add(self._interest)  # If the database is away, its return rings.

    def stop(self, *, wait: bool) -> None:
        if self.pid == os.getpid():
            self._session.remove(self._interest, wait=wait)
            self.bell.close()

    def _on_write(self, version: str | None) -> None:
        if version != self.seen:  # Else it is late word of a write from before the mark.
            self.bell.ring()


class DatabaseWatch(Watch):
    """It never fails: while the database is away it sleeps, and it wakes when that is back."""

    def __init__(self, session: Callable[[], Session], version: Callable[[], str]) -> None:
        self._session, self._version = session, version
        self._alarm: _Alarm | None = None

    def mark(self) -> None:
        if not (self._alarm and self._alarm.pid == os.getpid()):
            self._alarm = _Alarm(self._session())
            self._finalizer = weakref.finalize(self, self._alarm.stop, wait=False)
            self._alarm.start()
        self._alarm.seen = self._version()
        self._alarm.bell.clear()

    def wait(self, seconds: float, readable: Sequence[int] = ()) -> list[int]:
        if not (self._alarm and self._alarm.pid == os.getpid()):
            self.mark()  # With no mark in this process, anything may have changed.
            assert self._alarm
            self._alarm.bell.ring()
        until = time.time() + seconds
        while True:
            left = until - time.time()
            ready = self._alarm.bell.wait(min(left, _LONGEST_SLEEP_SECONDS), readable)
            if ready is not None or not 0 < left <= seconds + 1:
                return ready or []

    def close(self) -> None:
        if alarm := self._alarm:
            self._alarm = None
            self._finalizer.detach()
            alarm.stop(wait=True)
