"""Calls into adapters, each on a thread of its own, so that one that hangs holds up no other."""

import time
from collections.abc import Callable, Hashable
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Thread
from typing import NamedTuple

# A signal that comes just before a wait begins does not end it, and is handled only after it.
_LONGEST_WAIT_SECONDS = 0.5
_LONGEST_REST_SECONDS = 6 * 3600


class _Call(NamedTuple):
    key: Hashable
    about: object
    started: float
    thread: Thread


class _Errand(NamedTuple):
    expires: float
    on_expiry: Callable[[], object]
    call: _Call | None


class Workers:
    """For use by one thread."""

    def __init__(self, on_end: Callable[[], object] = lambda: None) -> None:
        self._on_end = on_end
        self.faults: list[BaseException] = []
        """What errands raised: a fault of the ledger, or of the caller's `on_event`."""
        self.open: dict[Hashable, _Errand] = {}
        self._done: SimpleQueue[Hashable] = SimpleQueue()
        self._hung: list[_Call] = []

    def start(
        self,
        key: Hashable,
        work: Callable[[], object],
        patience: float,
        on_expiry: Callable[[], object] = lambda: None,
        about: object = None,
    ) -> None:
        """A thread cannot be stopped. After `patience` seconds it is no longer waited for.

        While calls with this key and `about` hang, the wait for another doubles with each, or a
        daemon would run out of threads. An errand in between just expires.
        """

        def run() -> None:
            try:
                work()
            except BaseException as fault:  # noqa: BLE001 - raised on the caller's thread
                self.faults.append(fault)
            finally:
                self._done.put(key)
                self._on_end()

        now = time.monotonic()
        self._hung = [call for call in self._hung if call.thread.is_alive()]
        hung = [call for call in self._hung if (call.key, call.about) == (key, about)]
        rest = min(patience * 2 ** min(len(hung), 20), _LONGEST_REST_SECONDS)
        if hung and now < hung[-1].started + rest:
            self.open[key] = _Errand(now + patience, on_expiry, None)
            return
        thread = Thread(target=run, name="pactive-errand", daemon=True)
        self.open[key] = _Errand(now + patience, on_expiry, _Call(key, about, now, thread))
        thread.start()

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
            key = self._next_done(min(time.monotonic() + at_most, soonest))
            while True:
                self.open.pop(key, None)
                key = self._done.get_nowait()
        except Empty:
            now = time.monotonic()
        for key in [key for key, errand in self.open.items() if errand.expires <= now]:
            errand = self.open.pop(key)
            self._hung += [errand.call] if errand.call else []
            self.attempt(errand.on_expiry)

    def _next_done(self, until: float) -> Hashable:
        while (left := until - time.monotonic()) > _LONGEST_WAIT_SECONDS:
            with suppress(Empty):
                return self._done.get(timeout=_LONGEST_WAIT_SECONDS)
        return self._done.get(timeout=max(0, left))
