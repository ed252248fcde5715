"""Triggers a task's runs: when it falls due, follows another task, or is to be tried again."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any

from pactive_core.model import config
from pactive_core.model.change import Change
from pactive_core.model.events.provenance import NOT_FOLLOWING
from pactive_core.model.events.runs import Run, Triggered
from pactive_core.model.events.tasks import Task, Unscheduled
from pactive_core.model.runs.occurrences import LATE, Due, due_by
from pactive_core.model.state import State


def due_tasks(
    state: State, assistant_id: str | None, now: datetime, among: Iterable[Task] | None = None
) -> Iterator[Task]:
    """Yield the tasks, of one assistant or all, that are to get a run now."""
    tasks = state.tasks.values() if among is None else among
    maybe = [t for t in tasks if t.retry_of or t.owed or (t.next_due_at and t.next_due_at <= now)]
    due = (t for t in maybe if (at := state.due_at(t, now)) and at <= now)
    return (t for t in due if assistant_id in (None, t.assistant_id) and state.can_fire(t))


def fire(
    change: Change,
    task: Task,
    by: datetime,
    previous_tick_at: datetime | None = None,
    by_hand: bool = False,
) -> Run | None:
    """Trigger the task's next run: a retry, one after another task, or one for all times due."""
    if task.retry_of:
        again = Due(1, by, task.next_due_at)
        fields = {"retry_of": task.retry_of, "follows": task.retry_follows or NOT_FOLLOWING}
        return open_run(change, task, by, again, attempt=task.attempt + 1, **fields)
    if follows := change.state.next_to_follow(task):
        at = min(by, change.now)
        owed = Due(1 + follows.missed, at, task.next_due_at)
        return open_run(change, task, at, owed, follows=follows, by_hand=by_hand)
    first, due = task.next_due_at, due_by(task, by)
    if first is None or due is None:
        return None
    limit = config.MAX_CHAIN_RUNS.of(change.state, change.state.assistants[task.assistant_id])
    if task.spec.awaits and limit is not None and task.chain_runs >= limit:
        change.record(Unscheduled, task_id=task.id, assistant_id=task.assistant_id)
        return None
    previous_tick_at = previous_tick_at if by - first > LATE else None
    return open_run(change, task, first, due, previous_tick_at=previous_tick_at, by_hand=by_hand)


def open_run(change: Change, task: Task, first: datetime, due: Due, **fields: Any) -> Run:
    """Record a run of the task for the occurrences that are `due`, of which `first` is oldest."""
    triggered = change.record(
        Triggered,
        run_id=change.new_id("r"),
        assistant_id=task.assistant_id,
        task_id=task.id,
        source="task",
        due_at=first,
        next_due_at=due.next,
        latest_due_at=due.latest if due.latest != first else None,
        missed=due.number - 1,
        chain_id=task.spec.chain,
        chain_runs=task.chain_runs + 1 if task.spec.awaits else 0,
        after_check_in=task.spec.after_check_in and bool(task.spec.chain_id),
        room=task.spec.room,
        **fields,
    )
    return change.state.runs[triggered.run_id]
