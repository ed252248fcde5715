"""Records what a program reports of the runs that it took. Reports made at once share a change."""

from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct

from pactive_core.errors import WrongState
from pactive_core.ledger import outage
from pactive_core.model.access import permissions
from pactive_core.model.change import Change
from pactive_core.model.events.base import Event
from pactive_core.model.events.runs import Claimed, RunEvent
from pactive_core.model.explain.views import RunView
from pactive_core.model.runs import outbox
from pactive_core.model.runs.receipts import Answer, Ended, Limited, Receipt
from pactive_core.model.state import State
from pactive_core.runtime.api.runs import Runs
from pactive_core.runtime.context import Context
from pactive_core.runtime.dispatch import jobs, reporting
from pactive_core.runtime.dispatch.workers import Job, discard_all, pending_jobs
from pactive_core.runtime.outbox import claims, group_commit, views


class Report(Struct, frozen=True):
    """What came of a run that was taken."""

    run: str
    claim: int | None
    """Which of the run's claims it is about, if the caller knows it."""
    receipt: Answer | Ended | Limited | None
    """None gives the run back."""


def record(context: Context, report: Report) -> RunView:
    """Record a report, run what it leads to, such as a done test, and return its run.

    A turn is paid for, so its report waits for a database that is out of reach: for a while, and
    then for as long as the loop that took the run goes on.
    """
    is_early = outage.for_seconds(reporting.RETRY_SECONDS)
    with pending_jobs() as pending:
        recording = _Recording(context, report, pending)
        claim, view = outage.when_back(
            recording.write, lambda: is_early() or claims.is_in_a_loop(report.run)
        )
    claims.note_reported(claim)
    if view:
        return view
    jobs.run_chain(context, pending, claim.assistant_id)
    may_wait = outage.for_seconds(reporting.RETRY_SECONDS)
    return outage.when_back(lambda: Runs(context).get(claim.run_id), may_wait)


class _Recording:
    """One report on its way into the ledger, which may take several attempts."""

    def __init__(self, context: Context, report: Report, pending: list[Job]) -> None:
        self._context, self._store, self._report = context, context.store, report
        self._pending = pending
        self._claim: Claimed | None = None
        self._checked: Receipt | None = None
        self._tried: RunEvent | None = None
        """The last step that an attempt has made, which may or may not have been stored."""

    def write(self) -> tuple[Claimed, RunView | None]:
        """Make one attempt. Return the claim, and the run if that is at hand and final."""
        receipt = self._report.receipt
        if receipt and not self._checked and reporting.is_long(receipt):
            # A long answer is stored first, without the ledger's lock.
            with self._store.read() as (state, now):
                run_id = self._find_claim(state, now).run_id
            [self._checked] = reporting.validate_and_spill(self._store, run_id, [receipt])
        return group_commit.commit(self._context, self._decide)

    def _decide(self, change: Change) -> tuple[Claimed, RunView | None]:
        store, receipt, start = self._store, self._report.receipt, len(change.events)
        discard_all(self._pending)
        claim = self._claim = self._claim or self._find_claim(
            change.state, change.now, change.events
        )
        permissions.require_own_assistant(change, claim.assistant_id)
        view_after = views.viewer(change, claim.run_id)
        if self._tried and outage.is_in_log(store, self._tried):
            pass  # Only the commit's answer was lost.
        elif receipt is None:
            outbox.release(change, claim)
        else:
            checked = self._checked
            if checked is None:
                given = store, claim.run_id, [receipt]
                [checked] = reporting.validate_and_spill(*given, lambda: change.mask)
            reporting.record(store, change, claim, checked)
        if steps := reporting.steps_of(claim.run_id, change.events[start:]):
            self._tried = steps[-1]
        self._pending += jobs.due(self._context, change, (), claim.assistant_id)
        return claim, view_after() if view_after and not self._pending else None

    def _find_claim(self, state: State, now: datetime, unstored: Sequence[Event] = ()) -> Claimed:
        """Return the claim that the report is about."""
        context, report = self._context, self._report
        run_id = context.run_id(state, report.run)
        run = state.runs.get(run_id)
        if context.actor.kind == "agent":
            Runs(context).view_in(state, now, run_id)  # One that it may not see, it may not close.
        claim = run.claim if run else None
        is_last = run and report.claim == run.times_claimed
        is_plain = claim and (is_last or (report.receipt and not report.claim))
        if not is_plain and (claim or not run or report.claim):
            _, steps = self._store.history.readable_run(run_id)
            steps = [*steps, *reporting.steps_of(run_id, unstored)]
            made = [step for step in steps if isinstance(step, Claimed)]
            if run and not report.claim and len(made) > 1:
                raise WrongState(
                    f"{run_id} was handed out more than once, so its id does not tell who has it",
                    "Give the number of your claim, which came with the run.",
                )
            nth = report.claim or len(made)
            if not run:  # A repair may have dropped a claim, and any report is only kept as late.
                nth = min(nth, len(made))
            claim = made[nth - 1] if 0 < nth <= len(made) else None
        if claim is None or claim.destination != "outbox":
            by = f" by the claim {report.claim}" if report.claim else ""
            raise WrongState(
                f"{run_id} was not taken from the outbox{by}",
                "Take a run with: pactive outbox take",
            )
        return claim
