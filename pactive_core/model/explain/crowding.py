"""Foresees that other runs will use up the global hourly limit before a task's next one is due."""

from bisect import bisect_right
from collections.abc import Iterator
from datetime import datetime
from itertools import islice

from pactive_core.model.config import GLOBAL_LIMIT
from pactive_core.model.events.tasks import Task
from pactive_core.model.state import State
from pactive_core.model.text.limits import command_line
from pactive_core.model.time.durations import HOUR


def about_crowding(state: State, task: Task, now: datetime) -> Iterator[str]:
    """Yield a warning if so. The guard itself knows only of the runs that have been sent."""
    limit = GLOBAL_LIMIT.of(state)
    if not limit or not task.next_due_at or task.spec.script:
        return
    due = max(task.next_due_at, now)
    room = max(0, limit - (len(state.claims) - bisect_right(state.claims, due - HOUR)))
    if room > len(state.tasks) + len(state.runs):
        return
    if len([*islice(_ahead_of(state, task, due, now), room)]) == room:
        lift = command_line("config", "set", GLOBAL_LIMIT.name, "N", "--confirm")
        yield (
            f"it is likely to be held (global-limit): {GLOBAL_LIMIT.name} is {limit}, and as many"
            f" other runs come in the hour before it. Next: {lift}"
        )


def _ahead_of(state: State, task: Task, due: datetime, now: datetime) -> Iterator[object]:
    """Yield the waiting runs and the tasks that will be sent in the hour up to `due`."""
    start = due - HOUR
    for run in state.runs.values() if now > start else ():
        other = state.task_of(run)
        is_waiting = run.phase == "waiting" and not run.trigger.is_from_owner
        if is_waiting and (other is None or _competes(state, other, task)):
            yield run
    for other in reversed(state.tasks.values()):  # Those made together are often due together.
        at = other.next_due_at
        if at and at <= due and (at > start or now > start) and not other.run_id:
            goes_later = at == due and other.spec.priority < task.spec.priority
            if not goes_later and _competes(state, other, task):
                yield other


def _competes(state: State, other: Task, task: Task) -> bool:
    spec = other.spec
    may_not_count = spec.script or spec.may_skip or spec.proposed or state.is_paused(other)
    return other is not task and not may_not_count
