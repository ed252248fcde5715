"""Decides when a task with `--expect` is overdue, both for alerts and for `status`.

A task gets its chance first: after a pause, a sleep or quiet hours it is overdue only once a run
has failed, or has not gone out in good time.
"""

from datetime import datetime, timedelta
from typing import NamedTuple

from pactive_core.features.notices.events import notify_command
from pactive_core.features.notices.rules import alerts
from pactive_core.model.events.runs import Run
from pactive_core.model.events.tasks import Task
from pactive_core.model.runs import guards
from pactive_core.model.runs.destination import destination_of
from pactive_core.model.runs.guards import GuardInput, WaitReason
from pactive_core.model.state import State
from pactive_core.model.time.durations import HOUR

_LONGEST_WAIT = HOUR
"""How long a due run is waited for. After a sleep it may be behind many others."""


class Expectation(NamedTuple):
    overdue_at: datetime
    """If this lies ahead, the task is judged afresh then."""
    wait_begins: bool = False
    """The wait for its run counts from now, and no round has recorded that yet."""


def expectation_of(state: State, task: Task, now: datetime) -> Expectation | None:
    """Return when the task is overdue. None if nothing is expected, or its run is under way."""
    if task.spec.expect_seconds is None or task.succeeded_at is None or state.is_paused(task):
        return None
    period = timedelta(seconds=task.spec.expect_seconds)
    due = task.succeeded_at + period
    if due > now or alerts.standing(state, f"expect {task.id}"):
        return Expectation(due)
    if task.resumed_at:
        due = max(due, _first_chance(task, task.resumed_at, period))
    due = _after_quiet_hours(state, task, due, period)
    if due > now or (task.failed_at and task.failed_at >= due):
        return Expectation(due)
    return _chance(GuardInput.for_task(state, task, now), task, due, min(period, _LONGEST_WAIT))


def free_since(run: Run, task: Task | None) -> datetime:
    """Return when a waiting run was triggered, or its task resumed if that came later."""
    return max(run.triggered_at, (task and task.resumed_at) or run.triggered_at)


def _after_quiet_hours(state: State, task: Task, due: datetime, period: timedelta) -> datetime:
    """Put `due` off to the end of quiet hours, or with a grace to the next occurrence."""
    end = guards.quiet_hours(GuardInput.for_task(state, task, due))
    if end is None or task.spec.grace_seconds is None:
        return end or due
    return _first_chance(task, end, period)


def _first_chance(task: Task, free_at: datetime, period: timedelta) -> datetime:
    """Return the first occurrence from `free_at` on, but no more than `period` later."""
    return min(task.spec.after(free_at - timedelta.resolution) or free_at, free_at + period)


def _chance(given: GuardInput, task: Task, due: datetime, wait: timedelta) -> Expectation | None:
    """Judge a task whose success was `due` by now, and that has not failed since."""
    state, now = given.state, given.now
    run = state.runs.get(task.run_id or "")
    if run and (run.claim or run.reserved):
        return None
    if quiet_until := guards.quiet_hours(given):
        return Expectation(quiet_until)
    has_run_coming = run or task.retry_of or (task.next_due_at and task.next_due_at <= now)
    if not has_run_coming or guards.lasting_wait_reason(given):
        return Expectation(due)
    if task.awaited_from and task.awaited_from >= due:
        return Expectation(task.awaited_from + wait)
    # With no notify command, no round records the start of the wait.
    if run and (
        isinstance(destination_of(state, run), WaitReason)
        or not notify_command(state, task.assistant_id)
    ):
        return Expectation(max(due, free_since(run, task) + wait))
    return Expectation(now + wait, wait_begins=True)
