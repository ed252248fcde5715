"""Calls into adapters, each on a thread of its own, so that one that hangs holds up no other."""

import time
from collections.abc import Callable, Hashable
from queue import Empty, SimpleQueue
from threading import Thread
from typing import NamedTuple

from pactive_core.errors import PactiveError


class _Errand(NamedTuple):
    expires: float
    on_expiry: Callable[[], object]


class Errands:
    """For use by one thread."""

    def __init__(self) -> None:
        self.faults: list[PactiveError] = []
        """What kept errands from reaching the ledger."""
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
                self.attempt(work)
            finally:
                self._done.put(key)

        self.open[key] = _Errand(time.monotonic() + patience, on_expiry)
        Thread(target=run, name="pactive-errand", daemon=True).start()

    def attempt(self, work: Callable[[], object]) -> None:
        try:
            work()
        except PactiveError as fault:
            self.faults.append(fault)

    def wait(self, at_most: float = float("inf")) -> None:
        """Until at least one errand has ended or expired."""
        soonest = min(errand.expires for errand in self.open.values())
        try:
            key = self._done.get(timeout=max(0, min(at_most, soonest - time.monotonic())))
            while True:
                self.open.pop(key, None)
                key = self._done.get_nowait()
        except Empty:
            now = time.monotonic()
        for key in [key for key, errand in self.open.items() if errand.expires <= now]:
            self.attempt(self.open.pop(key).on_expiry)
