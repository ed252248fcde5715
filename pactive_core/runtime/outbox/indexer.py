"""Keeps the history's index near the end on a thread, while a store has a worker.

A writer otherwise does that itself, which would hold up every claim and report for the time.
"""

from threading import Lock, Thread
from weakref import WeakMethod

from pactive_core.ledger.store import Store
from pactive_core.runtime.outbox.shared import Shared

MOST_PENDING_BYTES = 8 * 1024 * 1024
"""Writers ask for twice what they wrote. A larger step rewrites fewer pages for each run."""


class Indexer(Shared):
    """Indexes when the worker has nothing to claim, or else once it is far behind."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self._lock = Lock()
        self._pending = 0
        self._thread: Thread | None = None
        store.indexer = WeakMethod(self._request)

    def catch_up(self) -> None:
        """Index the bytes that writers have asked for, unless a step is under way."""
        with self._lock:
            if self._pending and not (self._thread and self._thread.is_alive()):
                step, size, self._pending = self._store.advance_index, self._pending, 0
                self._thread = Thread(target=step, args=(size,), name="pactive-index", daemon=True)
                self._thread.start()

    def wait(self) -> None:
        """Let the step that is under way end."""
        if thread := self._thread:
            thread.join()

    def _request(self, size: int) -> None:
        with self._lock:
            self._pending += size
        if self._pending >= MOST_PENDING_BYTES:
            self.catch_up()
