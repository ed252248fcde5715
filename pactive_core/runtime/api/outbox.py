"""`Pactive.outbox`: the runs that have nowhere to go, for a program that delivers them itself."""

import builtins
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING

from pactive_core.ledger import polls
from pactive_core.model.change import Change
from pactive_core.model.config import TIMEZONE
from pactive_core.model.events.base import PERSON
from pactive_core.model.events.moving import require_not_moved
from pactive_core.model.events.runs import Claimed, LimitReason
from pactive_core.model.events.usage import UsageLike, checked_usage
from pactive_core.model.explain.summaries import run_view
from pactive_core.model.explain.views import RunView
from pactive_core.model.lookup import readable_filter
from pactive_core.model.round import Delivery, Round, dispatch, run_round
from pactive_core.model.runs.destination import WaitReason, busy_slots, destination_of
from pactive_core.model.runs.outbox import undo_claim, whose_runs
from pactive_core.model.runs.queue import in_order
from pactive_core.model.runs.receipts import Answer, Ended, Limited
from pactive_core.model.runs.takers import taker_prefix
from pactive_core.model.scopes import OutboxScope
from pactive_core.runtime.api.arguments import AssistantRef, RunRef, id_of
from pactive_core.runtime.context import Api
from pactive_core.runtime.dispatch import jobs, orphans
from pactive_core.runtime.dispatch.workers import pending_jobs
from pactive_core.runtime.outbox import reports

if TYPE_CHECKING:
    from pactive_core.model.time.when import When


class Outbox(Api):
    """The runs of assistants that have neither a target nor a session."""

    def list(self, assistant: AssistantRef | None = None) -> builtins.list[RunView]:
        """Return the runs that were taken and not yet answered, then those that wait, in order."""
        self._context.require_unconfined("list the outbox")
        with self._store.read() as (state, now):
            reach, busy = self._context.reach(state), busy_slots(state)
            runs = state.runs_of(readable_filter(state, id_of(assistant), reach))
            runs = [run for run in runs if reach.reads_run(run.trigger)]
            taken = [run for run in runs if run.claim and run.claim.destination == "outbox"]
            waiting = [
                run
                for run in in_order(state, runs)
                if run.assistant_id in state.assistants
                and isinstance(destination_of(state, run), WaitReason)
            ]
            return [run_view(state, run.trigger, now, busy=busy) for run in taken + waiting]

    def take(self, assistant: AssistantRef | None = None) -> Delivery | None:
        """Run a round, and claim the first run that the guards let pass.

        The caller must now send it, and `answer` or `fail` it by its deadline. If it does
        neither, the run ends as `unknown` and is not handed out again.
        """
        seen = orphans.observe(self._store)
        claims: builtins.list[Claimed] = []

        def decide(change: Change) -> tuple[Round, str | None]:
            require_not_moved(change.state)
            whose = whose_runs(change.state, change.actor or PERSON, id_of(assistant))
            scope = OutboxScope(capacity=1, assistant_id=whose)
            result = step(change, scope)
            claims[:] = (claim for claim, _ in result.deliveries)
            if not result.deliveries:  # A claimed prompt is not kept waiting for anything.
                due = jobs.due(self._context, change, result.reservations, scope.assistant_id)
                pending.extend(due)
            return result, scope.assistant_id

        step: Callable[[Change, OutboxScope], Round] = partial(run_round, seen=seen)
        while True:
            try:
                with pending_jobs() as pending:
                    result, assistant_id = self._context.change(decide)
            except BaseException:  # The claim may be on disk, and the caller will not have it.
                for claim in claims:
                    self._store.undos.add(partial(undo_claim, claim))
                raise
            if not pending:
                break
            jobs.run_chain(self._context, pending, assistant_id)
            step = dispatch  # Or slow checks could make each other's tasks due for ever.
        with suppress(OSError):  # A claim is on disk, and no fault may keep it from the caller.
            self._store.stamp("take")
            polls.note(self._store.root, self._store.now(), taker_prefix(assistant_id))
        return result.deliveries[0][1] if result.deliveries else None

    def answer(self, run: RunRef, text: str, *, usage: UsageLike | None = None) -> RunView:
        """Close a taken run with its answer. After its outcome, the answer is kept as `late`."""
        return self._report(run, Answer(text, checked_usage(usage)))

    def fail(self, run: RunRef, text: str, *, usage: UsageLike | None = None) -> RunView:
        """Close a taken run as `failed`, with what went wrong."""
        return self._report(run, Ended("failed", "reported", text, checked_usage(usage)))

    def unknown(self, run: RunRef, text: str, *, usage: UsageLike | None = None) -> RunView:
        """Close a taken run that may or may not have been sent. It is not handed out again."""
        return self._report(run, Ended("unknown", "reported", text, checked_usage(usage)))

    def limited(
        self,
        run: RunRef,
        reason: LimitReason = "usage-limit",
        *,
        has_worked: bool = True,
        resets_at: "When | None" = None,
        detail: str | None = None,
        usage: UsageLike | None = None,
    ) -> RunView:
        """Report that the model's service ended a taken run's turn, which holds the other runs.

        The run is handed out again after the wait only if `has_worked` is False. Else it fails.
        """
        if isinstance(resets_at, str | timedelta):
            from pactive_core.model.time.when import parse_once

            with self._store.read() as (state, now):
                resets_at = parse_once(resets_at, now, TIMEZONE.of(state), "--resets-at").at
        limit = Limited(reason, has_worked, resets_at, detail, checked_usage(usage))
        return self._report(run, limit)

    def release(self, run: RunRef, *, claim: int | None = None) -> RunView:
        """Give back a taken run that was not sent. It is handed out again at once.

        Only its holder may: give the `Delivery`, or for a run that was handed out before, its id
        with the delivery's `claim`. After the deadline the run stays `unknown`.
        """
        return self._report(run, None, claim)

    def _report(
        self, run: RunRef, receipt: Answer | Ended | Limited | None, claim: int | None = None
    ) -> RunView:
        report = reports.Report(id_of(run), claim or getattr(run, "claim", None), receipt)
        return reports.record(self._context, report)
