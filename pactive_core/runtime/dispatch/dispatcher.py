"""Carries open runs to their targets, side by side, until each is done or held."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from math import inf

from pactive_core.errors import LedgerError
from pactive_core.model.change import Change
from pactive_core.model.events.assistants import Binding
from pactive_core.model.events.base import Event
from pactive_core.model.events.runs import Claimed
from pactive_core.model.round import (
    TURNS_AT_ONCE,
    DispatchScope,
    Observations,
    Readiness,
    Round,
    hand_over,
    open_round,
    supervise,
)
from pactive_core.model.runs import outcome
from pactive_core.runtime.context import Context
from pactive_core.runtime.dispatch import jobs, orphans
from pactive_core.runtime.dispatch.delivery import DeliveryJob, PollJob, ReadinessJob
from pactive_core.runtime.dispatch.workers import Job, Workers, pending_jobs

# Targets that say within this time whether they are ready have their runs claimed in order.
_ORDER_PATIENCE_SECONDS = 0.5


class Dispatcher:
    def __init__(
        self,
        context: Context,
        seen: Observations,
        carrier: DispatchScope,
        on_news: Callable[[], object] = lambda: None,
    ) -> None:
        """`on_news` is called, from another thread, whenever there is something to `collect`."""
        self.events: list[Event] = []
        """What was appended on the way."""
        self.holds_back: Callable[[], bool] = lambda: False
        """While this is true, nothing is handed over."""
        self._context = context
        self._store = context.store
        self._seen = seen
        self._carrier = carrier
        self._workers = Workers(on_news)
        self._couriers: list[DeliveryJob] = []
        self._answers: dict[str, Readiness] = {}
        self._answered_at: dict[str, float] = {}
        self._polled_at = float("-inf")
        self._last_polls: set[Claimed] = set()

    @property
    def is_asking(self) -> bool:
        """A target has yet to say whether it is ready, or how a turn went."""
        return any(not isinstance(job, DeliveryJob) for job in self._workers.jobs)

    def round(self, seen: Observations, answers_last: float = 0) -> datetime:
        """Settle, fire, start the hand-overs, and stamp. Returns the time that it went by."""
        self._seen, self._carrier.last_seq, times = seen, inf, []
        asked = self._being_asked()
        for assistant_id, answered_at in self._answered_at.copy().items():
            if time.monotonic() - answered_at > answers_last and assistant_id not in asked:
                self._answers.pop(assistant_id, None)
                del self._answered_at[assistant_id]

        def opening(change: Change) -> None:
            open_round(change, seen, self._carrier)
            self._store.liveness.sweep(change.state)
            times.append(change.now)

        self._hand_over(opening)
        with self._store.writing():
            self._store.root.create()
            self._store.root.touch_stamp(self._store.now().timestamp())
        return times[-1]

    def collect(self) -> None:
        """For a loop: take in what has ended, and raise what kept any of it from the ledger."""
        self._workers.wait(0)
        self._let_targets_answer()
        self.events.clear()
        if faults := self._workers.take_faults():
            raise next((each for each in faults if not isinstance(each, LedgerError)), faults[0])

    def go_on(self) -> None:
        """Hand over what the last round left, as far as it has become free."""
        self._hand_over()

    def wind_down(self, seconds: float) -> None:
        """Give running turns that long, and stop the rest."""
        until = time.monotonic() + seconds
        while self._working() and time.monotonic() < until:
            self._workers.wait(until - time.monotonic())
        if self._working():
            self._interrupt()

    def begin(self, opening: Callable[[Change], None]) -> None:
        """`opening` settles and fires. It shares one change with the first hand-overs."""
        self._hand_over(opening)

    @contextmanager
    def until_interrupted(self) -> Iterator[None]:
        """Around the first round and `finish`, so that no signal leaves a command running."""
        try:
            yield
        except (KeyboardInterrupt, SystemExit):
            self._interrupt()
            raise

    def finish(self) -> None:
        """Raises what kept anything from the ledger, but only once all turns have ended."""
        errands = self._workers
        try:
            while errands.jobs:
                errands.wait()
                self._let_targets_answer()
                if not errands.faults:
                    errands.attempt(self._hand_over)
        except Exception:
            self._interrupt()
            raise
        if errands.faults:
            raise errands.faults[0]

    def poll(self, not_within: float = 0) -> None:
        """Ask for news of each turn that outlived the round that started it."""
        last_chance = bool(not_within) and self._a_deadline_has_come()
        if time.monotonic() - self._polled_at < not_within and not last_chance:
            return
        self._polled_at = time.monotonic()
        with self._store.read() as (state, _):
            for run in state.runs_in_flight():
                claim = run.claim
                ours = self._carrier.assistant_id in (None, run.assistant_id)
                if not (ours and run.custody == "poll" and claim and run.target):
                    continue
                job = PollJob(self._context, self._commit, claim, run.target, state.memo_for(run))
                if job not in self._workers and not self._store.liveness.is_held(claim):
                    self._workers.start(job)
        if last_chance or not not_within:
            self._workers.wait_for(PollJob, until=time.monotonic() + PollJob.timeout / 10)

    def _a_deadline_has_come(self) -> bool:
        """True once for each polled turn that the next round would close as unknown."""
        with self._store.read() as (state, now):
            over = {
                run.claim
                for run in state.runs_in_flight()
                if run.custody == "poll" and run.claim and run.deadline and run.deadline <= now
            }
        before, self._last_polls = self._last_polls, over
        return bool(over - before)

    def _let_targets_answer(self) -> None:
        first = min((job.asked_at for job in self._workers.running(ReadinessJob)), default=0)
        self._workers.wait_for(ReadinessJob, until=first + _ORDER_PATIENCE_SECONDS)

    def _being_asked(self) -> set[str]:
        return {job.assistant_id for job in self._workers.running(ReadinessJob)}

    def _working(self) -> int:
        """Count the jobs that take capacity: deliveries and commands."""
        return len(self._workers.jobs) - len(self._workers.running(ReadinessJob, PollJob))

    def _hand_over(self, opening: Callable[[Change], None] | None = None) -> None:
        self._couriers = [each for each in self._couriers if each in self._workers]
        working = self._working()
        self._seen.readiness = self._answers.copy()
        to_ask: dict[str, Binding] = {}

        def decide(change: Change) -> None:
            if opening:
                opening(change)
            self._carrier.room = 0 if self.holds_back() else max(0, TURNS_AT_ONCE - working)
            result = hand_over(change, self._seen, self._carrier)
            to_ask.update(result.to_ask)
            self._follow_up(change, result)
            for claim, delivery in result.claimed:
                with self._store.writing():
                    pending.append(
                        DeliveryJob(self._context, self._commit, claim, delivery, change.state)
                    )
            if self._carrier.room:
                whose, is_one_run = self._carrier.assistant_id, self._carrier.run_id
                pending.extend(
                    jobs.due(
                        self._context,
                        change,
                        result.reserved,
                        whose,
                        is_one_run=bool(is_one_run),
                        commit=self._commit,
                    )
                )

        with pending_jobs() as pending:
            self._commit(decide)
            while pending:
                self._start(pending.pop(0))
        asked = self._being_asked()
        for assistant_id, binding in to_ask.items():
            if assistant_id not in asked:
                self._ask(assistant_id, binding)

    def _follow_up(self, change: Change, result: Round) -> None:
        if result.claimed or result.reserved:
            self._carrier.last_seq = min(self._carrier.last_seq, change.state.seq)
        elif not result.to_ask:
            supervise(change)  # A turn that has just ended may have spent a budget.

    def _start(self, job: Job) -> None:
        if isinstance(job, DeliveryJob):
            del self._answers[job.claim.assistant_id]
            self._carrier.by_hand = False  # If it is released, it backs off like any other run.
            self._couriers.append(job)
        self._workers.start(job)

    def _ask(self, assistant_id: str, binding: Binding) -> None:
        def note(answer: Readiness) -> None:
            self._answers[assistant_id] = answer
            self._answered_at[assistant_id] = time.monotonic()

        self._workers.start(ReadinessJob(self._context, assistant_id, binding, note))

    def _interrupt(self) -> None:
        """The caller was interrupted, so its turns end now, and are recorded as that."""
        claims = [each.claim for each in self._couriers]
        for job in self._workers.jobs:
            job.stop()

        def decide(change: Change) -> None:
            for run in change.state.runs_in_flight():
                if run.claim in claims and run.custody == "process" and not run.stopping:
                    outcome.begin_stopping(change, run, "interrupted")
                    stopping.append(run.claim)

        stopping: list[Claimed] = []
        try:
            self._commit(decide)
        except LedgerError:
            # No command may outlive its carrier, even if the ledger cannot be told.
            orphans.finish_stopping(self._store, [c for c in claims if c.custody == "process"])
            raise
        orphans.finish_stopping(self._store, stopping)

    def _commit(self, decide: Callable[[Change], None]) -> None:
        def decide_and_list(change: Change) -> list[Event]:
            decide(change)
            return change.news

        self.events += self._store.change(decide_and_list)
