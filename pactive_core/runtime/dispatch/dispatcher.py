"""Runs rounds for a tick or the daemon, and starts the jobs that each round asks for."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from math import inf
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from pactive_core.errors import LedgerError, LedgerGone
from pactive_core.model.change import Change
from pactive_core.model.events.base import Event
from pactive_core.model.events.moving import require_not_moved
from pactive_core.model.events.runs import Claimed, Run
from pactive_core.model.round import Observations, Round, call_round_hooks, dispatch, run_round
from pactive_core.model.runs import outcome
from pactive_core.model.scopes import TURNS_AT_ONCE, Readiness, TargetScope
from pactive_core.runtime.context import Context
from pactive_core.runtime.dispatch import jobs, orphans
from pactive_core.runtime.dispatch.asking import PollJob, ReadinessJob
from pactive_core.runtime.dispatch.delivery import DeliveryJob
from pactive_core.runtime.dispatch.workers import Job, Workers, pending_jobs
from pactive_core.runtime.installation import keep_code

T = TypeVar("T")

# Targets that answer their probes within this time have their runs claimed in the queue's order.
_PROBE_WAIT_SECONDS = 0.5
# Keeping the code against an upgrade takes time, which only a caller that waits anyway can spare.
_KEEP_CODE_AFTER_SECONDS = 0.25


class _Probed(Struct, frozen=True):
    readiness: Readiness
    at: float


class Dispatcher:
    """Takes runs to their targets side by side: a probe, then any checks, then the delivery.

    `on_end` is called, from another thread, whenever a job ends. While `is_paused()` is true,
    nothing is claimed.
    """

    def __init__(
        self,
        context: Context,
        scope: TargetScope,
        on_end: Callable[[], object] = lambda: None,
        is_paused: Callable[[], bool] = lambda: False,
    ) -> None:
        self.events: list[Event] = []
        """What the dispatcher and its jobs have appended."""
        self._context, self._store = context, context.store
        self._scope, self._is_paused = scope, is_paused
        self._workers = Workers(on_end)
        self._deliveries: list[DeliveryJob] = []
        self._probed: dict[str, _Probed] = {}
        """By assistant id. Each answer is good for one delivery."""
        self._polled_at = -inf
        self._overdue: set[Claimed] = set()
        self._unrecorded: dict[str, str] = {}
        self._gone: LedgerGone | None = None

    @property
    def has_side_jobs(self) -> bool:
        """Whether a probe, a poll or a command has yet to report."""
        return any(not isinstance(job, DeliveryJob) for job in self._workers.jobs)

    def load(self) -> int:
        """Count the jobs that take capacity: deliveries and commands."""
        return len(self._workers.jobs) - len(self._workers.running(ReadinessJob, PollJob))

    def round(self, seen: Observations, probes_last: float = 0) -> datetime:
        """Run a round and start its jobs. Return the time that the round took as now.

        Answers to probes that are older than `probes_last` seconds are dropped first.
        """
        probing, oldest = self._probing(), time.monotonic() - probes_last
        for assistant_id, probed in self._probed.copy().items():
            if probed.at < oldest and assistant_id not in probing:
                del self._probed[assistant_id]

        def step(change: Change, scope: TargetScope) -> Round:
            require_not_moved(change.state)
            result = run_round(change, scope, seen)
            self._store.liveness.sweep(change.state)
            return result

        now = self._perform(step, lambda _: replace(self._scope, last_seq=inf))
        with self._store.writing():
            self._store.root.create()
            self._store.stamp("tick")
        return now

    def dispatch(self) -> None:
        """Start what the last round left waiting, as far as it has become free."""
        self._perform(dispatch, lambda _: self._scope)

    def dispatch_by_hand(self, trigger: Callable[[Change], Run]) -> str:
        """Trigger one run and dispatch only that, in the same change. Return its id."""

        def scope_in(change: Change) -> TargetScope:
            run = trigger(change)
            return TargetScope(assistant_id=run.assistant_id, run_id=run.id, by_hand=True)

        self._perform(dispatch, scope_in)
        assert self._scope.run_id
        return self._scope.run_id

    def drain(self) -> None:
        """Dispatch as jobs end, until none is left. Only then raise the first fault of any."""
        workers, keep_at = self._workers, time.monotonic() + _KEEP_CODE_AFTER_SECONDS
        try:
            while workers.jobs:
                if not workers.wait(keep_at - time.monotonic()):
                    keep_code()
                    workers.wait()
                self._wait_for_probes()
                if not workers.faults:
                    workers.attempt(self.dispatch)
        except Exception:
            self._interrupt()
            raise
        if workers.faults:
            raise workers.faults[0]

    def collect(self) -> None:
        """Take in the jobs that have ended, without waiting for others, and raise their fault."""
        self._workers.wait(0)
        self._wait_for_probes()
        self.events.clear()
        if faults := self._workers.take_faults():
            raise next((each for each in faults if not isinstance(each, LedgerError)), faults[0])

    def poll(self, interval: float = 0) -> None:
        """Ask for news of each turn that outlived its delivery, at most once in `interval`."""
        with self._store.read() as (state, now):
            polled = [r for r in state.runs_in_flight() if r.custody == "poll"]
            polled = [run for run in polled if state.machines.is_ours(run.claim)]
            # The next round closes an overdue turn as unknown, so each gets one last poll.
            overdue = {r.claim for r in polled if r.claim and r.deadline and r.deadline <= now}
            is_last_chance, self._overdue = not overdue <= self._overdue, overdue
            if time.monotonic() - self._polled_at < interval and not is_last_chance:
                return
            self._polled_at = time.monotonic()
            for run in polled:
                claim, target = run.claim, run.target
                if claim and target and self._scope.assistant_id in (None, run.assistant_id):
                    job = PollJob(self._context, self._commit, claim, target, state.memo_for(run))
                    if not (job in self._workers or self._store.liveness.is_held(claim)):
                        self._workers.start(job)
        if is_last_chance or not interval:
            self._workers.wait_for(PollJob, until=time.monotonic() + PollJob.timeout / 10)

    def shut_down(self, seconds: float) -> None:
        """Give running turns and commands that long to end, and stop the rest.

        If an answer was not recorded, raise the ledger's fault.
        """
        until = time.monotonic() + seconds
        while self.load() and time.monotonic() < until:
            self._workers.wait(until - time.monotonic())
        if self.load():
            self._interrupt()
        if self._unrecorded:
            faults = (each for each in self._workers.faults if isinstance(each, LedgerError))
            raise next(faults, LedgerError("the ledger could not be written"))

    def add_unrecorded(self, fault: LedgerError) -> None:
        """Move the answers that could not be recorded to the fault. Only a person may read them."""
        for run_id in [*self._unrecorded]:
            answer, is_person = self._unrecorded.pop(run_id), self._context.actor.kind == "person"
            fault.unrecorded[run_id] = answer if is_person else "(not shown to an agent)"

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Keep the block to one state root, and let it lose no answer and leave no command running.

        A signal stops all jobs. A fault of the ledger gets the answers that it has kept out.
        """
        try:
            with self._store.storage.pin():
                try:
                    yield
                except (KeyboardInterrupt, SystemExit):
                    self._interrupt()
                    raise
        except LedgerError as fault:
            self.add_unrecorded(fault)
            raise

    def _perform(
        self,
        step: Callable[[Change, TargetScope], Round],
        scope_in: Callable[[Change], TargetScope],
    ) -> datetime:
        """Run `step` in one change, and start the jobs that it returns once that is on disk."""
        self._deliveries = [job for job in self._deliveries if job in self._workers]
        readiness = {key: probed.readiness for key, probed in self._probed.copy().items()}

        def decide(change: Change) -> tuple[Round, TargetScope, datetime]:
            scope = scope_in(change)
            capacity = 0 if self._is_paused() else max(0, TURNS_AT_ONCE - self.load())
            scope = replace(scope, capacity=capacity, readiness=readiness)
            result = step(change, scope)
            if result.deliveries or result.reservations:
                scope = replace(scope, last_seq=min(scope.last_seq, change.state.seq))
            elif not result.probes:  # A turn that has just ended may have spent a budget.
                call_round_hooks(change, has_dispatched=True)
            pending.extend(self._jobs_for(change, scope, result))
            return result, scope, change.now

        with pending_jobs() as pending:
            result, self._scope, now = self._commit(decide)
            while pending:
                self._start(pending.pop(0))
        probing = self._probing()
        for assistant_id, target in result.probes.items():
            if assistant_id not in probing:
                on_answer = partial(self._note_readiness, assistant_id)
                self._workers.start(ReadinessJob(self._context, assistant_id, target, on_answer))
        return now

    def _jobs_for(self, change: Change, scope: TargetScope, result: Round) -> Iterator[Job]:
        """Make the round's jobs under the ledger's lock, so that none is ever seen as an orphan."""
        context, commit = self._context, self._commit
        for claim, delivery in result.deliveries:
            with self._store.writing():
                job = DeliveryJob(context, commit, claim, delivery, change.state, self._unrecorded)
            yield job
        if scope.capacity:
            whose, one = scope.assistant_id, bool(scope.run_id)
            yield from jobs.due(
                context, change, result.reservations, whose, is_one_run=one, commit=commit
            )

    def _start(self, job: Job) -> None:
        if isinstance(job, DeliveryJob):
            if job.claim.destination == "target":
                del self._probed[job.claim.assistant_id]
            # If the run is released, it backs off like any other.
            self._scope = replace(self._scope, by_hand=False)
            self._deliveries.append(job)
        self._workers.start(job)

    def _note_readiness(self, assistant_id: str, readiness: Readiness) -> None:
        self._probed[assistant_id] = _Probed(readiness, time.monotonic())

    def _probing(self) -> set[str]:
        return {job.assistant_id for job in self._workers.running(ReadinessJob)}

    def _wait_for_probes(self) -> None:
        first = min((job.asked_at for job in self._workers.running(ReadinessJob)), default=0)
        self._workers.wait_for(ReadinessJob, until=first + _PROBE_WAIT_SECONDS)

    def _interrupt(self) -> None:
        """Stop this process's commands and turns, and record the turns as interrupted."""
        claims = [job.claim for job in self._deliveries]
        for job in self._workers.jobs:
            job.stop()

        def decide(change: Change) -> list[Claimed]:
            stopping = []
            for run in change.state.runs_in_flight():
                if run.claim in claims and run.custody == "process":
                    outcome.begin_stopping(change, run, "interrupted")  # Unless its job just has.
                    stopping.append(run.claim)
            return stopping

        try:
            stopping = self._commit(decide)
        except LedgerError:
            # No command may outlive this process, even if the ledger cannot be told.
            try:
                orphans.finish_stopping(self._store, [c for c in claims if c.custody == "process"])
            finally:
                for delivery in self._deliveries:
                    delivery.kill()
            raise
        orphans.finish_stopping(self._store, stopping)

    def _commit(self, decide: Callable[[Change], T]) -> T:
        if self._gone:  # A job may outlive the pin, and must not write to a root put in its place.
            raise LedgerGone(self._gone.cause, self._gone.next_step)
        try:
            result, events = self._store.change(lambda change: (decide(change), change.to_append))
        except LedgerGone as fault:
            self._gone = fault
            raise
        self.events += events
        return result
