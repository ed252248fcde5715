"""The steps of taking runs from the outbox as they fall due, for a thread or an event loop.

A `Worker` lasts as long as a consumer's loop, and a `Take` is one request of that loop.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from math import inf
from threading import RLock

from msgspec.structs import replace

from pactive_core.errors import LedgerError, PactiveError, WrongState
from pactive_core.ledger.outage import is_busy_or_lost, when_back
from pactive_core.model.change import Change
from pactive_core.model.events.runs import Claimed
from pactive_core.model.indexes.flights import Flights
from pactive_core.model.round import Observations, Round
from pactive_core.model.runs import outbox
from pactive_core.model.runs.delivery import Delivery
from pactive_core.model.state import State
from pactive_core.model.text.limits import checked_number
from pactive_core.runtime.api.wording import worded, worded_error
from pactive_core.runtime.context import Context
from pactive_core.runtime.dispatch import jobs, orphans
from pactive_core.runtime.dispatch.workers import discard_all
from pactive_core.runtime.outbox import group_commit, presence, views
from pactive_core.runtime.outbox.indexer import Indexer
from pactive_core.runtime.outbox.wakeups import Wakeups
from pactive_core.runtime.waiting import seconds_until

LOOK_SECONDS = 2.0
"""How often a worker looks for dead processes, while another has a run or a session."""
LARGEST_BATCH = 1000

_QUIET_SECONDS = 60.0
_RETRY_SECONDS = 0.25


class Worker:
    """Takes the runs of one assistant or all. Threads may share it, each with its own `Take`.

    Making one does no I/O. A fault of the ledger that may pass goes to `on_fault`, once.
    """

    def __init__(
        self, context: Context, assistant: str | None, on_fault: Callable[[PactiveError], object]
    ) -> None:
        self.is_stopped = False
        self._context, self._store = context, context.store
        self._assistant, self._on_fault = assistant, on_fault
        self._presence = presence.Presence(context.store)
        self._lock = RLock()
        self._wakeups: Wakeups | None = None
        self._indexer: Indexer | None = None
        self._owed: list[Claimed] = []
        """The claims that no consumer has, and that are yet to be released."""
        self._seen, self._looked_at = Observations(), -inf
        self._fault: str | None = None

    def announce(self) -> None:
        """Count as a worker from now on. What is wrong is left for the first `Take` to raise."""
        with self._lock, suppress(PactiveError):
            if not (self.is_stopped or self._presence.is_inherited):
                with self._store.read() as (state, _):
                    whose = outbox.whose_runs(state, self._context.actor_in(state), self._assistant)
                self._presence.show(whose)

    def take(self, most: int = 1) -> "Take":
        """Return a request for up to `most` runs. This does no I/O."""
        return Take(self, min(checked_number(most, "a batch's size", 1, 10**9), LARGEST_BATCH))

    def stop(self) -> None:
        """End each `Take`, now and to come. Safe in any thread, and in a signal handler."""
        self.is_stopped = self._presence.is_stopped = True
        self._wake()

    def close(self) -> None:
        """Stop, and let go of all that is held. The runs that were handed out stay in flight."""
        if self._presence.is_inherited:
            return  # What it holds is the parent's.
        self.stop()
        with self._lock:
            indexer, self._wakeups, self._indexer = self._indexer, None, None
            self._presence.stop_taking()
        if indexer:
            indexer.wait()

    def _wake(self) -> None:
        if wakeups := self._wakeups:
            wakeups.wake()

    def _prepare(self) -> tuple[int, Observations] | None:
        """Do what comes before a round, without the ledger's lock. Return None once stopped."""
        if self._presence.is_inherited:
            raise WrongState(
                "these deliveries were begun before a fork", "Call deliveries() in this process."
            )
        with self._lock:
            if self.is_stopped:
                return None
            wakeups = self._wakeups = self._wakeups or Wakeups.of(self._store)
            self._indexer = self._indexer or Indexer.of(self._store)
            seen, started = self._seen, time.monotonic()
            if started - self._looked_at >= LOOK_SECONDS:
                seen = self._look()
                self._seen = Observations(previous_tick_at=seen.previous_tick_at)
                self._looked_at = started
            return wakeups.mark(), seen

    def _look(self) -> Observations:
        """Show that this worker is alive, and find the processes that are not."""
        with self._store.read() as (state, _):
            assistant_id = outbox.whose_runs(state, self._context.actor_in(state), self._assistant)
            if assistant_id in state.assistants:
                self._assistant = assistant_id  # It may be renamed.
            presence.forget_closed(self._store, state)
            views.keep_steps(self._store, state)
        self._presence.show(assistant_id)
        seen = orphans.observe(self._store)
        with suppress(OSError):
            self._store.stamp("take")
        return seen

    def _round(self, change: Change, most: int, seen: Observations) -> tuple[Round, str | None]:
        assert change.actor
        assistant_id = outbox.whose_runs(change.state, change.actor, self._assistant)
        self._release(change, self._owed)
        if seen.abandoned:  # A database may have taken a worker of this very process for dead.
            seen = replace(seen, abandoned=_of_others(change.state, seen.abandoned))
        scope = outbox.WorkerScope(
            capacity=most, assistant_id=assistant_id, worker_id=self._presence.id
        )
        return outbox.worker_round(change, scope, seen), assistant_id

    def _pause(self, change: Change, last: Round) -> float:
        """Return the seconds until the next round, unless the ledger changes first."""
        state, pauses = change.state, [_QUIET_SECONDS]
        if at := outbox.wake_at(change, last):
            pauses.append(seconds_until(self._store, at))
        has_others = not all(map(presence.is_in_this_process, Flights.of(state).holders))
        if has_others or state.sessions or state.reserved:
            pauses.append(self._looked_at + LOOK_SECONDS - time.monotonic())
        return min(pauses)

    def _release(self, change: Change, claims: list[Claimed]) -> None:
        for claim in [*claims]:
            run = change.state.runs.get(claim.run_id)
            stored = run and run.claim and (run.claim.seq, run.claim.worker_id)
            if stored == (claim.seq, claim.worker_id) and self._presence.has(claim):
                with suppress(PactiveError):  # Someone has reported on it by its id.
                    outbox.release(change, claim)

    def _settle(self, released: list[Claimed]) -> None:
        """Forget the owed claims that a durable change has released."""
        for claim in released:
            with suppress(ValueError):
                self._owed.remove(claim)
        self._presence.forget([claim for claim in released if self._presence.has(claim)])

    def _release_owed(self) -> None:
        """Release them now, or else as soon as the ledger allows."""
        if owed := [*self._owed]:
            undo = partial(self._release, claims=owed)
            try:
                group_commit.commit(self._context, undo)
            except LedgerError:
                self._store.undos.add(undo, partial(self._settle, owed))
            else:
                self._settle(owed)

    def _note_fault(self, fault: PactiveError | None) -> None:
        last, self._fault = self._fault, fault.code if fault else None
        if fault and fault.code != last:
            self._on_fault(worded_error(fault))


class Take:
    """One request for runs. Only `interrupt` may be called while another step runs."""

    def __init__(self, worker: Worker, most: int) -> None:
        self._worker, self._most = worker, most
        self._claims: list[Claimed] = []
        self._is_interrupted = False
        self._mark: int | None = None
        self._seconds = 0.0

    @property
    def is_over(self) -> bool:
        """Whether it was interrupted, or its worker stopped."""
        return self._is_interrupted or self._worker.is_stopped

    @worded
    def run(self) -> list[Delivery]:
        """Claim and wait in turn, until there is a run. Return none if it `is_over` first."""
        try:
            while not self.is_over:
                if (deliveries := self.claim()) and not self.is_over:
                    return deliveries
                self.wait()
        except BaseException:
            self.give_back()
            raise
        self.give_back()
        return []

    def claim(self) -> list[Delivery]:
        """Run a round once the ledger allows. Return what it has claimed."""
        try:
            return when_back(self._try, lambda: not self.is_over, is_busy_or_lost, _RETRY_SECONDS)
        except LedgerError as fault:
            if is_busy_or_lost(fault):
                return []
            raise

    def wait(self) -> None:
        """Sleep until another `claim` may find a run, or the take `is_over`."""
        wakeups, indexer = self._worker._wakeups, self._worker._indexer
        if wakeups and indexer and self._mark is not None and not self.is_over:
            indexer.catch_up()
            wakeups.sleep(self._mark, self._seconds, lambda: self.is_over)

    def interrupt(self) -> None:
        """End `wait` and `run`. This returns at once, and is safe in any thread."""
        self._is_interrupted = True
        self._worker._wake()

    def give_back(self) -> None:
        """Release what was claimed, which no consumer may have. A lost ledger is not waited for."""
        self.interrupt()
        self._disown()
        self._worker._release_owed()

    def _try(self) -> list[Delivery]:
        if self.is_over:
            return []
        try:
            deliveries = self._claim()
        except LedgerError as fault:
            if is_busy_or_lost(fault):
                self._disown()  # The change may have been recorded.
                self._worker._note_fault(fault)
            raise
        self._worker._note_fault(None)
        return deliveries

    def _claim(self) -> list[Delivery]:
        worker = self._worker
        if (prepared := worker._prepare()) is None:
            return []
        self._mark, seen = prepared
        owed = [*worker._owed]

        def decide(change: Change) -> list[Delivery]:
            self._disown()  # An earlier call of this function may have claimed.
            discard_all(pending)
            if self.is_over:
                return []
            result, assistant_id = worker._round(change, self._most, seen)
            claims = [claim for claim, _ in result.deliveries]
            for claim in claims:
                worker._presence.add(claim)
            self._claims = [*claims]
            if self.is_over:  # Another thread makes this change, and ours may have left by now.
                worker._release(change, claims)
                self._disown()
                return []
            pending.extend(jobs.due(worker._context, change, result.reservations, assistant_id))
            if not result.deliveries:
                self._seconds = worker._pause(change, result)
            return [delivery for _, delivery in result.deliveries]

        with jobs.in_background(worker._context) as pending:
            deliveries = group_commit.commit(worker._context, decide)
        if owed and not self.is_over:
            worker._settle(owed)
        return deliveries

    def _disown(self) -> None:
        claims, self._claims = self._claims, []
        self._worker._owed += claims


def _of_others(state: State, abandoned: dict[int, str]) -> dict[int, str]:
    """Return the abandoned leases, without the claims of this process's workers."""
    claims = (run.claim for run in state.runs_in_flight() if not run.stopping)
    ours = {c.seq for c in claims if c and presence.is_in_this_process(c.worker_id)}
    return {seq: reason for seq, reason in abandoned.items() if seq not in ours}
