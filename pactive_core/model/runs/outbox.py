"""The outbox's own decisions: who may take, when a worker wakes, and what may be given back."""

from datetime import datetime

from pactive_core.errors import WrongState
from pactive_core.model.access import permissions
from pactive_core.model.access.reach import reach_of
from pactive_core.model.change import Change
from pactive_core.model.events.base import Actor
from pactive_core.model.events.moving import require_not_moved
from pactive_core.model.events.runs import Claimed, Run
from pactive_core.model.events.tasks import Task
from pactive_core.model.events.waiting import Released
from pactive_core.model.indexes.due import DueIndex
from pactive_core.model.indexes.flights import Flights
from pactive_core.model.lookup import assistant_filter
from pactive_core.model.round import Observations, Round, run_round
from pactive_core.model.runs import outcome, receipts
from pactive_core.model.runs.destination import Destination
from pactive_core.model.runs.queue_index import QueueIndex
from pactive_core.model.runs.trigger import due_tasks, fire
from pactive_core.model.scopes import TURNS_AT_ONCE, Action, OutboxScope, Reserve
from pactive_core.model.state import State

_MOST_TRIGGERED = 5000
"""In one change, which has to be short: a database ends one that is silent for 10 s."""
_DETAIL = "it was given back before it was sent"


class WorkerScope(OutboxScope, frozen=True, kw_only=True):
    """The outbox, for a worker that goes on taking while checks run."""

    def due_tasks(self, change: Change) -> list[Task]:
        state, now = change.state, change.now
        return [*due_tasks(state, self.assistant_id, now, DueIndex.of(state).maybe_due(state, now))]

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


def worker_round(change: Change, scope: WorkerScope, seen: Observations) -> Round:
    """Run a worker's round. It claims nothing before all that is due has its place in the queue."""
    require_not_moved(change.state)
    if len(tasks := scope.due_tasks(change)) > _MOST_TRIGGERED:
        for task in tasks[:_MOST_TRIGGERED]:
            fire(change, task, change.now, seen.previous_tick_at)
        return Round([], [], {}, change.now)
    return run_round(change, scope, seen)


def wake_at(change: Change, last: Round) -> datetime | None:
    """Return when time alone may give a worker work, after a round that has claimed nothing."""
    state, now, tasks = change.state, change.now, DueIndex.of(change.state)
    times = [task.next_due_at for task in tasks.maybe_due(state, now)]
    times += tasks.next_time(), last.retry_at, QueueIndex.of(state).held.first_end()
    times += Flights.of(state).first_deadline, *state.pause_ends.values()
    times += (at for wake_times in change.hooks.wake_times for at in wake_times(state, now))
    return min((at for at in times if at and at > now), default=None)


def undo_claim(claim: Claimed, change: Change) -> None:
    """Let a run wait again if this claim, whose prompt no one has seen, was recorded."""
    if (run := change.state.run_under(claim)) is None:
        return
    if run.stopping or (run.deadline and run.deadline <= change.now):
        receipts.report(change, claim, receipts.NotSent(_DETAIL, "busy"))  # It is not unknown.
    elif run.phase == "claimed" and not run.has_acted:
        release(change, claim)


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
    outcome.close_if_obsolete(change, run)
