"""Computes a task's next time after the clock is set back, and after that is undone."""

from datetime import datetime, timedelta
from typing import NamedTuple

from pactive_core.model.events.clock import Move, SetBack, with_starts_moved
from pactive_core.model.events.tasks import Task, TaskSpec
from pactive_core.model.time.durations import DAY, MINUTE
from pactive_core.model.time.recurrence import Cron, Interval, Once


class Step(NamedTuple):
    """A step of the clock from `before` to `now`, and how it moves the state's readings."""

    before: datetime
    now: datetime
    move: Move
    undoes_a_jump: bool = False
    """The clock has come back into a long gap between readings, so it was probably ahead."""

    @property
    def length(self) -> timedelta:
        return abs(self.before - self.now)


def due_after_step_back(task: Task, step: Step, *, lost_a_run: bool) -> datetime | None:
    """Return the next due time. `lost_a_run` means that the step closed the task's waiting run."""
    spec, due = with_starts_moved(task.spec, step.move), task.next_due_at
    is_owed = step.undoes_a_jump and (lost_a_run or task.fired_due_at != _last_sent(task))
    if isinstance(spec.rule, Once):
        is_in_time = step.now <= spec.rule.at + timedelta(seconds=spec.grace_seconds or 0)
        return spec.rule.at if due or (is_owed and is_in_time) else None
    if moved := _interval_moved_by(task, step):
        return spec.within_end(due + moved) if due and not is_owed else spec.after(step.now)
    if due and due <= step.now:
        return due
    earliest = step.now if is_owed else _earliest(task, step)
    if (sent := _last_sent(task)) and _would_come_again(spec, sent, step.now):
        earliest = max(earliest, sent)
    return spec.after(max(step.now, earliest))


def due_after_restoring(
    task: Task, set_back: SetBack, step: Step, last_reading: datetime
) -> datetime | None:
    """Return the next due time once a step back is undone. The wrong clock read `last_reading`."""
    spec, due = with_starts_moved(task.spec, step.move), task.next_due_at
    if isinstance(spec.rule, Once):
        return due and spec.rule.at
    if moved := _interval_moved_by(task, step):
        return due and spec.within_end(due + moved)
    if task.id in set_back.due_before:
        old = set_back.due_before[task.id]
        if due == set_back.step.next_due_at.get(task.id, old):  # Nothing came of the wrong clock.
            return old
    return spec.after(min(task.fired_due_at or last_reading, last_reading) + step.length)


def _interval_moved_by(task: Task, step: Step) -> timedelta | None:
    """Return how far the task's interval moves as a whole, if the step moves its start."""
    rule = task.spec.rule
    return step.move(rule.anchor) - rule.anchor if isinstance(rule, Interval) else None


def _last_sent(task: Task) -> datetime | None:
    """Return the latest occurrence that was sent, or that the task's open run will send."""
    return task.fired_due_at if task.run_id else task.sent_due_at


def _earliest(task: Task, step: Step) -> datetime:
    """Return the instant after which the task goes on.

    The task comes no sooner than it would have, in case it is now that the clock is wrong.
    """
    rule, zone = task.spec.rule, task.spec.timezone
    if step.undoes_a_jump and isinstance(rule, Cron):
        return step.now
    due = task.next_due_at or rule.after(task.fired_due_at or step.before, zone) or step.now
    if step.undoes_a_jump and isinstance(rule, Interval):
        return due - step.length - rule.period / 2  # The nearest point on its grid.
    return due - step.length - MINUTE


def _would_come_again(spec: TaskSpec, sent: datetime, now: datetime) -> bool:
    """Say whether a sent occurrence is also the next one, or a fixed time of the same day."""
    is_today = isinstance(spec.rule, Cron) and spec.rule.fixed_time and sent - now < DAY
    return is_today or spec.rule.after(now, spec.timezone) == sent
