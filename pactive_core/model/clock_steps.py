"""Records a step back of the clock, or its undoing, with each task's next time afterwards."""

from datetime import datetime, timedelta
from itertools import pairwise

from msgspec import Struct

from pactive_core.model.change import Change
from pactive_core.model.events.clock import (
    ABOUT_AS_FAR,
    LONGEST_WRONG,
    ClockRestored,
    ClockStepped,
    Move,
    SetBack,
    move_readings,
    move_starts,
    shift,
    with_starts_moved,
)
from pactive_core.model.events.runs import CLOCK_CORRECTED
from pactive_core.model.events.tasks import Task, TaskSpec
from pactive_core.model.runs.occurrences import LATE
from pactive_core.model.state import State
from pactive_core.model.tasks.pause import restore_pauses
from pactive_core.model.time.durations import DAY, MINUTE
from pactive_core.model.time.recurrence import ClockRule, Interval, Once


class Step(Struct, frozen=True):
    """A step of the clock from `before` to `now`, and how it moves the state's readings."""

    before: datetime
    now: datetime
    move: Move
    undoes_a_jump: bool = False
    """The clock has come back into a long gap between readings, so it was probably ahead."""

    @property
    def length(self) -> timedelta:
        return abs(self.before - self.now)


class _Moving(Struct, frozen=True):
    """The readings from `since` on move back, but not to before `floor`."""

    since: datetime
    floor: datetime | None = None
    in_gap: bool = False
    """The clock has come back into the gap before `since`."""
    overshoot: timedelta = timedelta()
    """How much further the clock went back than that gap is long."""


def follow_step_back(change: Change, before: datetime) -> None:
    """Record that the clock was set back from `before`.

    A correction that went too far is recorded as the exact correction, and then a second step.
    """
    before, now = _take_back_restorations(change, before), change.now
    while before > now:
        moving = _readings_to_move(change.state, before, now)
        change.now = now + moving.overshoot
        _step_back(change, before, moving)
        before, change.now = change.now, now


def restore(change: Change, set_back: SetBack, last: datetime, length: timedelta) -> None:
    """Record that the clock went forward by `length` since `last`, which undoes that step back."""
    state, now, since = change.state, change.now, set_back.step.earliest_moved
    step = Step(now - length, now, shift(since, length))
    ended = [task for task in _ended_since(state, since) if task.id in set_back.due_before]
    times = {}
    for task in (*state.tasks.values(), *ended):
        due = _due_after_restoring(task, set_back, step, min(last, step.before))
        if due != task.next_due_at:
            times[task.id] = due
    revived = tuple(task.id for task in ended if task.id in times)
    change.record(
        ClockRestored, before=step.before, since=since, next_due_at=times, revived=revived
    )


def _take_back_restorations(change: Change, before: datetime) -> datetime:
    """Undo what was taken for a correction, if the clock is now set back past it and further.

    It may have been part of a jump ahead. Returns the reading from which the step goes on.
    """
    now = change.now
    for restored in change.state.restorations[::-1]:
        if now < restored.at and before - restored.length - now > MINUTE:
            change.now = before - restored.length
            _step_back(change, before, _Moving(restored.since + restored.length))
            before, change.now = change.now, now
    return before


def _step_back(change: Change, before: datetime, moving: _Moving) -> None:
    state, now, since, in_gap = change.state, change.now, moving.since, moving.in_gap
    cancelled = _cancel_early_runs(change, before) if in_gap else []
    ended = _ended_since(state, since) if in_gap else []
    step, times = Step(before, now, shift(since, now - before, moving.floor), in_gap), {}
    for task in (*state.tasks.values(), *ended):
        due = _due_after_step_back(task, step, lost_a_run=task.id in cancelled)
        if due != task.next_due_at:
            times[task.id] = due
    change.record(
        ClockStepped,
        before=before,
        next_due_at=times,
        since=since,
        floor=moving.floor,
        revived=tuple(dict.fromkeys([*cancelled, *(t.id for t in ended if t.id in times)])),
        uptime=change.uptime.total,
    )
    if in_gap:
        restore_pauses(change)


def _readings_to_move(state: State, before: datetime, now: datetime) -> _Moving:
    """Choose which readings move back with the clock.

    A gap between readings may be the jump ahead that is now corrected. What was sent and spent
    before it keeps its time, and so counts again. With no such gap, all readings move.
    """
    readings = {before}

    def collect(at: datetime) -> datetime:
        readings.add(at)
        return at

    move_readings(state, collect)
    move_starts(state, collect)
    for start, end in reversed([*pairwise(sorted(readings))]):
        if start <= now and end - start >= before - now:
            return _Moving(end, in_gap=now < end)
        if start <= now < end and end - start > LONGEST_WRONG:  # The first of several jumps.
            return _Moving(end, start + timedelta.resolution, in_gap=True)
        if end <= before and end - start >= (before - now) * ABOUT_AS_FAR:
            exact = before - (end - start)
            return _Moving(end, in_gap=exact < end, overshoot=exact - now)
    return _Moving(min(readings))


def _cancel_early_runs(change: Change, before: datetime) -> list[str]:
    """Cancel the waiting runs that only the jump made due, and return their tasks' ids."""
    state, now = change.state, change.now
    early = [
        run
        for run in state.runs.values()
        if run.is_unsent
        and run.task_id in state.tasks
        and not (run.trigger.by_hand or run.trigger.retry_of)
        and now < run.trigger.due_at < run.trigger.at - LATE
    ]
    change.now = before  # If the write is cut short after these, the step is still noticed.
    for run in early:
        change.record_outcome(run, "cancelled", CLOCK_CORRECTED)
    change.now = now
    return [run.task_id for run in early if run.task_id]


def _ended_since(state: State, since: datetime) -> list[Task]:
    """Return the tasks that the clock ended from then on, and that nothing has replaced."""
    return [
        task
        for task in (ended.task for ended in state.ended.values() if ended.at >= since)
        if (assistant := state.assistants.get(task.assistant_id))
        and task.spec.name not in assistant.task_ids
        and (not task.spec.declarer or task.spec.declarer.name in assistant.declared)
    ]


def _due_after_step_back(task: Task, step: Step, *, lost_a_run: bool) -> datetime | None:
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
    sent = filter(None, (*task.sent_early, _last_sent(task)))
    again = (each for each in sent if _would_come_again(spec, each, step.now))
    return spec.after(max(step.now, earliest, *again))


def _due_after_restoring(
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
    if step.undoes_a_jump and isinstance(rule, ClockRule):
        return step.now
    due = task.next_due_at or rule.after(task.fired_due_at or step.before, zone) or step.now
    if step.undoes_a_jump and isinstance(rule, Interval):
        return due - step.length - rule.period / 2  # The nearest point on its grid.
    return due - step.length - MINUTE


def _would_come_again(spec: TaskSpec, sent: datetime, now: datetime) -> bool:
    """Say whether a sent occurrence is also the next one, or a fixed time of the same day."""
    is_today = isinstance(spec.rule, ClockRule) and spec.rule.fixed_time and sent - now < DAY
    return is_today or spec.rule.after(now, spec.timezone) == sent
