"""The outbox's own decisions: who may take, when a worker wakes, and what may be given back."""

from datetime import datetime

from pactive_core.errors import WrongState
from pactive_core.model.access import permissions
from pactive_core.model.access.reach import reach_of
from pactive_core.model.change import Change
from pactive_core.model.events.base import Actor
from pactive_core.model.events.runs import Claimed, Run
from pactive_core.model.events.tasks import Task
from pactive_core.model.events.waiting import Released
from pactive_core.model.lookup import assistant_filter
from pactive_core.model.round import Round
from pactive_core.model.runs import outcome, receipts
from pactive_core.model.runs.destination import Destination
from pactive_core.model.runs.obsolete import obsolete_reason
from pactive_core.model.scopes import TURNS_AT_ONCE, Action, OutboxScope, Reserve
from pactive_core.model.state import State

_DETAIL = "it was given back before it was sent"


class WorkerScope(OutboxScope, frozen=True, kw_only=True):
    """The outbox, for a worker that goes on taking while checks run."""

    def action_for(self, change: Change, run: Run, destination: Destination) -> Action:
        action = super().action_for(change, run, destination)
        is_full = isinstance(action, Reserve) and len(change.state.reserved) >= TURNS_AT_ONCE
        return None if is_full else action


def whose_runs(state: State, actor: Actor, ref: str | None) -> str | None:
    """Return the id of the assistant whose runs the caller takes, or None for all."""
    permissions.require_unconfined(actor, "take from the outbox")
    assistant_id = assistant_filter(state, ref or actor.assistant, reach_of(state, actor))
    if assistant_id in state.assistants:
        permissions.require_own(state, actor, assistant_id)
    return assistant_id


def wake_at(change: Change, assistant_id: str | None, last: Round) -> datetime | None:
    """Return when time alone gives a worker something to do, after a round that claimed nothing."""
    state, now = change.state, change.now

    def is_own(task: Task) -> bool:
        return assistant_id in (None, task.assistant_id) and state.can_fire(task)

    times = [last.retry_at, *state.pause_ends.values()]
    times += (run.deadline for run in state.runs_in_flight() if run.custody != "process")
    times += (at for wake_times in change.hooks.wake_times for at in wake_times(state, now))
    times += (task.next_due_at for task in state.tasks.values() if is_own(task))
    return min((at for at in times if at and at > now), default=None)


def release(change: Change, claim: Claimed) -> None:
    """Let a claimed run wait again, with no back-off. After its deadline, that is only noted."""
    run = change.state.runs.get(claim.run_id)
    if run is None:
        receipts.report(change, claim, receipts.NotSent(_DETAIL))
        return
    if run.claim is None or run.claim.seq != claim.seq:
        raise WrongState(f"{run.id} was given back already, and is no longer this caller's")
    if run.phase != "claimed" or run.has_acted or (change.actor and change.actor.run_id == run.id):
        raise WrongState(f"{run.id} has reached its agent", "Answer it, or fail it.")
    if run.stopping or (run.deadline and run.deadline <= change.now):
        outcome.close_in_flight(change, run, "deadline")
        release(change, claim)
        return
    change.step(run, Released, reason="given-back", detail=_DETAIL)
    if ending := obsolete_reason(change.state, run):
        outcome.close_waiting(change, run, *ending)
