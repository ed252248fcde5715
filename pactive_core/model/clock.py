"""What happens when the clock is set back."""

from datetime import datetime, timedelta

from pactive_core.model.change import Change
from pactive_core.model.durations import DAY, MINUTE
from pactive_core.model.rules import Interval, Once
from pactive_core.model.slices.root import ClockStepped
from pactive_core.model.slices.tasks import Task
from pactive_core.model.state import State


def stepped_back_from(state: State, now: datetime) -> datetime | None:
    """The reading from which the clock was set back, if that was by over a minute."""
    return state.clock if state.clock and state.clock - now > MINUTE else None


def follow_clock(change: Change) -> None:
    if before := stepped_back_from(change.state, change.now):
        times = {
            task.id: due
            for task in change.state.tasks.values()
            if (due := _next_due(task, before - change.now, change.now)) != task.next_due_at
        }
        change.record(ClockStepped, before=before, next_due_at=times)


def _next_due(task: Task, step: timedelta, now: datetime) -> datetime | None:
    spec, rule, due = task.spec, task.spec.rule, task.next_due_at
    if due is None or due <= now:
        return due
    if isinstance(rule, Once):
        return rule.stepped_back(step, now).at
    since = now
    if isinstance(rule, Interval):
        # The point on its grid that is nearest to when it would have come, so it never repeats.
        since = max(now, due - step - rule.period / 2)
    elif rule.fixed_time and step < DAY:
        since = max(now, (task.fired_due_at if task.run_id else task.sent_due_at) or now)
    due = rule.after(since, spec.timezone)
    ended = due and spec.until and due > spec.until.stepped_back(step, now).at
    return None if ended else due
