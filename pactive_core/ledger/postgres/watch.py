"""The database's `Watch`, which the process's background connection wakes."""

import os
import time
import weakref
from collections.abc import Callable, Sequence

from pactive_core.ledger.postgres.background import BackgroundConnection, Subscription
from pactive_core.ledger.storage import Watch
from pactive_core.ledger.wake_pipe import WakePipe

# A sleep does not count the time that the machine is suspended.
_LONGEST_SLEEP_SECONDS = 5.0


class _Subscriber:
    """The part of a watch that the connection holds, so that a dropped watch is still collected."""

    def __init__(self, background: BackgroundConnection) -> None:
        self.pipe, self.seen, self.pid = WakePipe(), "", os.getpid()
        self._background, self._subscription = background, Subscription(on_write=self._on_write)

    def start(self) -> None:
        self._background.add(self._subscription)  # If the database is away, its return wakes it.

    def stop(self, *, wait: bool) -> None:
        if self.pid == os.getpid():
            self._background.remove(self._subscription, wait=wait)
            self.pipe.close()

    def _on_write(self, version: str | None) -> None:
        if version != self.seen:  # Else it is late word of a write from before the mark.
            self.pipe.wake()


class DatabaseWatch(Watch):
    """A watch that never fails: it sleeps while the database is away, and wakes at its return."""

    def __init__(
        self, background: Callable[[], BackgroundConnection], version: Callable[[], str]
    ) -> None:
        self._background, self._version = background, version
        self._subscriber: _Subscriber | None = None

    def mark(self) -> None:
        if not (self._subscriber and self._subscriber.pid == os.getpid()):
            self._subscriber = _Subscriber(self._background())
            self._finalizer = weakref.finalize(self, self._subscriber.stop, wait=False)
            self._subscriber.start()
        self._subscriber.seen = self._version()
        self._subscriber.pipe.clear()

    def wait(self, seconds: float, readable: Sequence[int] = ()) -> list[int]:
        if not (self._subscriber and self._subscriber.pid == os.getpid()):
            self.mark()  # With no mark in this process, anything may have changed.
            assert self._subscriber
            self._subscriber.pipe.wake()
        until = time.time() + seconds
        while True:
            left = until - time.time()
            ready = self._subscriber.pipe.wait(min(left, _LONGEST_SLEEP_SECONDS), readable)
            if ready is not None or not 0 < left <= seconds + 1:
                return ready or []

    def close(self) -> None:
        if subscriber := self._subscriber:
            self._subscriber = None
            self._finalizer.detach()
            subscriber.stop(wait=True)
