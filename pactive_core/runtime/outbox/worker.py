"""The steps of taking runs from the outbox as they fall due, for a thread or an event loop.

An `OutboxWorker` lasts as long as a consumer's loop, and a `Take` is one request of that loop.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from math import inf
from threading import RLock
from typing import NamedTuple

from msgspec.structs import replace

from pactive_core.errors import LedgerError, PactiveError, WrongState
from pactive_core.ledger.outage import is_busy_or_lost, when_back
from pactive_core.model.change import Change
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
from pactive_core.runtime.outbox import claims, group_commit, views
from pactive_core.runtime.outbox.indexer import Indexer
from pactive_core.runtime.outbox.wakeups import Wakeups
from pactive_core.runtime.waiting import seconds_until

LOOK_SECONDS = 2.0
"""How often a worker looks for dead processes, while another has a run or a session."""
LARGEST_BATCH = 1000

_QUIET_SECONDS = 60.0
_RETRY_SECONDS = 0.25


class Take:
    """One request for up to `most` runs."""

    def __init__(self, most: int) -> None:
        self.most = min(checked_number(most, "a batch's size", 1, 10**9), LARGEST_BATCH)
        self.is_interrupted = False


class _Pause(NamedTuple):
    """How long to sleep after a round that has claimed nothing, unless the ledger changes."""

    mark: int
    seconds: float


class OutboxWorker:
    """Takes the runs of one assistant or all. Threads may share it, each with its own `Take`.

    Making one does no I/O. A fault of the ledger that may pass goes to `on_fault`, once.
    """

    def __init__(
        self, context: Context, assistant: str | None, on_fault: Callable[[PactiveError], object]
    ) -> None:
        self._context, self._store = context, context.store
        self._assistant, self._on_fault = assistant, on_fault
        self._claims = claims.Claims(context.store)
        self._lock = RLock()
        self._wakeups: Wakeups | None = None
        self._indexer: Indexer | None = None
        self._seen, self._looked_at = Observations(), -inf
        self._fault: str | None = None

    def announce(self) -> None:
        """Count as a worker from now on. What is wrong is left for the first `run` to raise."""
        with self._lock, suppress(PactiveError):
            if not (self._claims.is_stopped or self._claims.is_inherited):
                with self._store.read() as (state, _):
                    whose = outbox.whose_runs(state, self._context.actor_in(state), self._assistant)
                self._claims.start_taking(whose)

    @worded
    def run(self, take: Take) -> list[Delivery]:
        """Claim and wait in turn, until there is a run. Return none once stopped or interrupted."""
        try:
            while not self._is_over(take):
                found = self._claim_when_able(take)
                if isinstance(found, _Pause):
                    self._sleep(take, found)
                elif found and not self._is_over(take):
                    return found
        except BaseException:
            self.give_back(take)
            raise
        self.give_back(take)
        return []

    def interrupt(self, take: Take) -> None:
        """End the take's `run`. This returns at once, and is safe in any thread."""
        take.is_interrupted = True
        self._wake()

    def give_back(self, take: Take) -> None:
        """Release the take's claims, which no consumer may have: now, or once the ledger allows."""
        self.interrupt(take)
        self._claims.mark_unsent(take)
        if unsent := self._claims.unsent():
            release = partial(self._claims.release, claims=unsent)
            try:
                group_commit.commit(self._context, release)
            except LedgerError:
                self._store.undos.add(release, partial(self._claims.forget, unsent))
            else:
                self._claims.forget(unsent)

    def stop(self) -> None:
        """End each `run`, now and to come. Safe in any thread, and in a signal handler."""
        self._claims.is_stopped = True
        self._wake()

    def close(self) -> None:
        """Stop, and let go of all that is held. The runs that were handed out stay in flight."""
        if self._claims.is_inherited:
            return  # What it holds is the parent's.
        self.stop()
        with self._lock:
            indexer, self._wakeups, self._indexer = self._indexer, None, None
            self._claims.stop_taking()
        if indexer:
            indexer.wait()

    def _is_over(self, take: Take) -> bool:
        return take.is_interrupted or self._claims.is_stopped

    def _wake(self) -> None:
        if wakeups := self._wakeups:
            wakeups.wake()

    def _sleep(self, take: Take, pause: _Pause) -> None:
        wakeups, indexer = self._wakeups, self._indexer
        if wakeups and indexer and not self._is_over(take):
            indexer.catch_up()
            wakeups.sleep(pause.mark, pause.seconds, partial(self._is_over, take))

    def _claim_when_able(self, take: Take) -> list[Delivery] | _Pause:
        """Run a round once the ledger allows, unless the take is over by then."""

        def attempt() -> list[Delivery] | _Pause:
            if self._is_over(take):
                return []
            try:
                found = self._claim(take)
            except LedgerError as fault:
                if is_busy_or_lost(fault):
                    self._claims.mark_unsent(take)  # The change may have been recorded.
                    self._note_fault(fault)
                raise
            self._note_fault(None)
            return found

        return when_back(attempt, lambda: True, is_busy_or_lost, _RETRY_SECONDS)

    def _claim(self, take: Take) -> list[Delivery] | _Pause:
        if (prepared := self._prepare()) is None:
            return []
        (mark, seen), unsent = prepared, self._claims.unsent()

        def decide(change: Change) -> list[Delivery] | _Pause:
            self._claims.mark_unsent(take)  # An earlier call of this function may have claimed.
            discard_all(pending)
            if self._is_over(take):
                return []
            result, assistant_id = self._round(change, take.most, seen)
            made = [claim for claim, _ in result.deliveries]
            self._claims.add(made, take)
            if self._is_over(take):  # Another thread makes this change, and ours may have left.
                self._claims.release(change, made)
                self._claims.mark_unsent(take)
                return []
            pending.extend(jobs.due(self._context, change, result.reservations, assistant_id))
            deliveries = [delivery for _, delivery in result.deliveries]
            return deliveries or _Pause(mark, self._seconds_to_sleep(change, result))

        with jobs.in_background(self._context) as pending:
            found = group_commit.commit(self._context, decide)
        if unsent and not self._is_over(take):
            self._claims.forget(unsent)
        return found

    def _prepare(self) -> tuple[int, Observations] | None:
        """Do what comes before a round, without the ledger's lock. Return None once stopped."""
        if self._claims.is_inherited:
            raise WrongState(
                "these deliveries were begun before a fork", "Call deliveries() in this process."
            )
        with self._lock:
            if self._claims.is_stopped:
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
            claims.forget_closed(self._store, state)
            views.keep_steps(self._store, state)
        self._claims.start_taking(assistant_id)
        seen = orphans.observe(self._store)
        with suppress(OSError):
            self._store.stamp("take")
        return seen

    def _round(self, change: Change, most: int, seen: Observations) -> tuple[Round, str | None]:
        assert change.actor
        assistant_id = outbox.whose_runs(change.state, change.actor, self._assistant)
        self._claims.release(change, self._claims.unsent())
        if seen.abandoned:  # A database may have taken a worker of this very process for dead.
            seen = replace(seen, abandoned=_of_others(change.state, seen.abandoned))
        scope = outbox.WorkerScope(
            capacity=most, assistant_id=assistant_id, worker_id=self._claims.worker_id
        )
        return outbox.worker_round(change, scope, seen), assistant_id

    def _seconds_to_sleep(self, change: Change, last: Round) -> float:
        state, pauses = change.state, [_QUIET_SECONDS]
        if at := outbox.wake_at(change, last):
            pauses.append(seconds_until(self._store, at))
        has_others = not all(map(claims.is_in_this_process, Flights.of(state).holders))
        if has_others or state.sessions or state.reserved:
            pauses.append(self._looked_at + LOOK_SECONDS - time.monotonic())
        return min(pauses)

    def _note_fault(self, fault: PactiveError | None) -> None:
        last, self._fault = self._fault, fault.code if fault else None
        if fault and fault.code != last:
            self._on_fault(worded_error(fault))


def _of_others(state: State, abandoned: dict[int, str]) -> dict[int, str]:
    """Return the abandoned leases, without the claims of this process's workers."""
    made = (run.claim for run in state.runs_in_flight() if not run.stopping)
    ours = {c.seq for c in made if c and claims.is_in_this_process(c.worker_id)}
    return {seq: reason for seq, reason in abandoned.items() if seq not in ours}
