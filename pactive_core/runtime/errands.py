"""Calls into adapters, each on a thread of its own, so that one that hangs holds up no other."""

import time
from collections.abc import Callable, Hashable
from queue import Empty, SimpleQueue
from threading import Thread
from typing import NamedTuple


class _Errand(NamedTuple):
    expires: float
    on_expiry: Callable[[], object]


class Errands:
    """For use by one thread."""

    def __init__(self, on_end: Callable[[], object] = lambda: None) -> None:
        self._on_end = on_end
        self.faults: list[BaseException] = []
        """What errands raised: a fault of the ledger, or of the caller's `on_event`."""
        self.open: dict[Hashable, _Errand] = {}
        self._done: SimpleQueue[Hashable] = SimpleQueue()

    def start(
        self,
        key: Hashable,
        work: Callable[[], object],
        patience: float,
        on_expiry: Callable[[], object] = lambda: None,
    ) -> None:
        """A thread cannot be stopped. After `patience` seconds it is no longer waited for."""

        def run() -> None:
            try:
                work()
            except BaseException as fault:  # noqa: BLE001 - raised on the caller's thread
                self.faults.append(fault)
            finally:
                self._done.put(key)
                self._on_end()

        self.open[key] = _Errand(time.monotonic() + patience, on_expiry)
        Thread(target=run, name="pactive-errand", daemon=True).start()

    def attempt(self, work: Callable[[], object]) -> None:
        try:
            work()
        except Exception as fault:  # noqa: BLE001 - raised once the other errands have ended
            self.faults.append(fault)

    def take_faults(self) -> list[BaseException]:
        """Those so far. An errand may be adding one."""
        return [self.faults.pop(0) for _ in range(len(self.faults))]

    def wait(self, at_most: float = float("inf")) -> None:
        """Until at least one errand has ended or expired."""
        soonest = min((errand.expires for errand in self.open.values()), default=0)
        try:
            key = self._done.get(timeout=max(0, min(at_most, soonest - time.monotonic())))
            while True:
                self.open.pop(key, None)
                key = self._done.get_nowait()
        except Empty:
            now = time.monotonic()
        for key in [key for key, errand in self.open.items() if errand.expires <= now]:
            self.attempt(self.open.pop(key).on_expiry)
