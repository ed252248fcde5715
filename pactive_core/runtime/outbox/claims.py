"""Keeps a worker's claims, and the locks that show other processes that it is alive."""

import os
from collections.abc import Iterable
from contextlib import suppress
from threading import RLock
from typing import NamedTuple

from pactive_core.errors import PactiveError
from pactive_core.ledger.reader import random_text
from pactive_core.ledger.storage import Held
from pactive_core.ledger.store import Store
from pactive_core.model.change import Change
from pactive_core.model.events.runs import Claimed
from pactive_core.model.runs import outbox
from pactive_core.model.runs.takers import taker_prefix
from pactive_core.model.state import State

_ALIVE: dict[str, "Claims"] = {}
"""By the id of each worker of this process. It stays here, and so alive, while it has claims."""
os.register_at_fork(after_in_child=_ALIVE.clear)


class _Entry(NamedTuple):
    claim: Claimed
    take: object | None
    """The request that it was made for, or None once it is known that no consumer has it."""


class Claims:
    """One worker's claims, from before each is stored until it is reported or released.

    One lock says that the worker takes, and ends with its loop. The other, which its claims name,
    ends only once they are all over, since turns may outlast the loop.
    """

    def __init__(self, store: Store) -> None:
        self.worker_id = ""
        self.is_stopped = False
        self._pid: int | None = None
        self._store = store
        self._lock = RLock()
        self._entries: dict[tuple[str, int], _Entry] = {}
        """By run and `seq`. A claim takes the place of one with both, which was never stored."""
        self._alive: Held | None = None
        self._taking: tuple[str, Held] | None = None

    @property
    def is_inherited(self) -> bool:
        """Whether its locks are held by a process of which this one is a fork."""
        return self._pid not in (None, os.getpid())

    def start_taking(self, assistant_id: str | None) -> None:
        """Show that the worker is alive, and takes the runs of one assistant or all."""
        prefix = taker_prefix(assistant_id)
        with self._lock:
            if self._taking and self._taking[0] == prefix:
                return
            with self._store.writing():
                if self._alive is None:
                    self.worker_id, self._pid = f"w-{random_text(10)}", os.getpid()
                    self._alive = self._store.storage.hold_worker(self.worker_id)
                    _ALIVE[self.worker_id] = self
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

    def add(self, claims: Iterable[Claimed], take: object) -> None:
        """Note the claims that were made for a request, before they are on disk."""
        with self._lock:
            self._entries |= {_key(claim): _Entry(claim, take) for claim in claims}

    def mark_unsent(self, take: object) -> None:
        """Note that no consumer has the claims that were made for this request."""
        with self._lock:
            for claim in self._made_for(take):
                self._entries[_key(claim)] = _Entry(claim, None)

    def unsent(self) -> list[Claimed]:
        """Return the claims that no consumer has. `release` them, and then `forget` them."""
        return self._made_for(None)

    def release(self, change: Change, claims: Iterable[Claimed]) -> None:
        """Give back those of these claims that were stored, and still stand."""
        for claim in claims:
            run = change.state.runs.get(claim.run_id)
            stored = run and run.claim and (run.claim.seq, run.claim.worker_id)
            if stored == (claim.seq, claim.worker_id) and self._has(claim):
                with suppress(PactiveError):  # Someone has reported on it by its id.
                    outbox.release(change, claim)

    def forget(self, claims: Iterable[Claimed]) -> None:
        """Note that these claims are over. With the last, a worker that has stopped is gone."""
        with self._lock:
            for claim in filter(self._has, claims):
                del self._entries[_key(claim)]
            if self._alive and not (self._entries or self._taking):
                alive, self._alive = self._alive, None
                _ALIVE.pop(self.worker_id, None)
                alive.release()

    def _has(self, claim: Claimed) -> bool:
        """Whether it has this very claim. One that was never stored may look alike."""
        entry = self._entries.get(_key(claim))
        return entry is not None and entry.claim is claim

    def _made_for(self, take: object | None) -> list[Claimed]:
        with self._lock:
            return [entry.claim for entry in self._entries.values() if entry.take is take]

    def _all(self) -> list[Claimed]:
        with self._lock:
            return [entry.claim for entry in self._entries.values()]


def is_in_this_process(worker_id: str | None) -> bool:
    """Whether the worker is one of this process."""
    return worker_id in _ALIVE


def is_in_a_loop(run_id: str) -> bool:
    """Whether a worker of this process has handed out the run, and has not been stopped."""
    going = (each for each in [*_ALIVE.values()] if not each.is_stopped)
    return any(claim.run_id == run_id for each in going for claim in each._all())


def note_reported(claim: Claimed) -> None:
    """Tell the claim's worker, if it is in this process, that the turn is over."""
    claims = _ALIVE.get(claim.worker_id or "")
    if claims and (entry := claims._entries.get(_key(claim))):
        claims.forget([entry.claim])


def forget_closed(store: Store, state: State) -> None:
    """Forget this store's claims that a deadline or another process has ended."""
    for claims in [*_ALIVE.values()]:
        if claims._store is store:
            claims.forget(each for each in claims._all() if not _stands(state, each))


def _stands(state: State, claim: Claimed) -> bool:
    run = state.runs.get(claim.run_id)
    return bool(run and run.claim and run.claim.seq == claim.seq)


def _key(claim: Claimed) -> tuple[str, int]:
    return claim.run_id, claim.seq
