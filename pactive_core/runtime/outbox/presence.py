"""Shows other processes that a worker takes from the outbox, and that its turns go on."""

import os
from collections.abc import Iterable
from threading import RLock

from pactive_core.ledger.reader import random_text
from pactive_core.ledger.storage import Held
from pactive_core.ledger.store import Store
from pactive_core.model.events.runs import Claimed
from pactive_core.model.runs.takers import taker_prefix
from pactive_core.model.state import State

_ALIVE: dict[str, "Presence"] = {}
"""This process's workers by id. One stays here, and so alive, while it has runs in flight."""
os.register_at_fork(after_in_child=_ALIVE.clear)


class Presence:
    """One worker's two signs of life.

    The one that says that it takes ends with its loop. The one that its claims name ends only once
    they are all reported, since turns may outlast the loop.
    """

    def __init__(self, store: Store) -> None:
        self.id = ""
        self.is_stopped = False
        self._pid: int | None = None
        self._store = store
        self._lock = RLock()
        self._claims: dict[str, Claimed] = {}
        self._alive: Held | None = None
        self._taking: tuple[str, Held] | None = None

    @property
    def is_inherited(self) -> bool:
        """Whether it was shown by a process of which this one is a fork."""
        return self._pid not in (None, os.getpid())

    def show(self, assistant_id: str | None) -> None:
        """Show that the worker is alive, and takes the runs of one assistant or all."""
        prefix = taker_prefix(assistant_id)
        with self._lock:
            if self._taking and self._taking[0] == prefix:
                return
            with self._store.writing():
                if self._alive is None:
                    self.id, self._pid = f"w-{random_text(10)}", os.getpid()
                    self._alive = self._store.storage.hold_worker(self.id)
                    _ALIVE[self.id] = self
                held = self._store.storage.hold_worker(prefix + random_text(10))
            old, self._taking = self._taking, (prefix, held)
            if old:
                old[1].release()

    def stop_taking(self) -> None:
        with self._lock:
            taking, self._taking = self._taking, None
            if taking:
                taking[1].release()
            self.forget(())

    def add(self, claim: Claimed) -> None:
        """Note a claim, before it is on disk."""
        with self._lock:
            self._claims[claim.run_id] = claim

    def has(self, claim: Claimed) -> bool:
        """Whether this very claim is the run's last. One that was never stored may look alike."""
        return self._claims.get(claim.run_id) is claim

    def forget(self, claims: Iterable[Claimed]) -> None:
        """Note that these claims are over. With the last, a worker that has stopped is gone."""
        with self._lock:
            for claim in claims:
                if self._claims.get(claim.run_id) == claim:
                    del self._claims[claim.run_id]
            if self._alive and not (self._claims or self._taking):
                alive, self._alive = self._alive, None
                _ALIVE.pop(self.id, None)
                alive.release()

    def forget_closed(self, store: Store, state: State) -> None:
        """Forget the runs that a deadline or another process has closed, if the store is ours."""
        if store is not self._store:
            return
        with self._lock:
            self.forget([c for c in self._claims.values() if c.run_id not in state.in_flight])


def is_in_this_process(worker_id: str | None) -> bool:
    """Whether the worker is one of this process."""
    return worker_id in _ALIVE


def is_in_a_loop(run_id: str) -> bool:
    """Whether a worker of this process has handed out the run, and has not been stopped."""
    return any(run_id in each._claims and not each.is_stopped for each in [*_ALIVE.values()])


def note_reported(claim: Claimed) -> None:
    """Tell the claim's worker, if it is in this process, that the turn is over."""
    if presence := _ALIVE.get(claim.worker_id or ""):
        presence.forget([claim])


def forget_closed(store: Store, state: State) -> None:
    """Let this process's workers go whose last runs were closed with no report from here."""
    for presence in [*_ALIVE.values()]:
        presence.forget_closed(store, state)
