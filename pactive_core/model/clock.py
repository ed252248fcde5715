"""Keeps the state true when the clock is set, and when the machine sleeps.

A jump ahead cannot be told from a machine that was off, so it is taken as that. A step back is
either the correction of such a jump, or itself the mistake. So it is handled in a way that is safe
in both cases, and is undone if the clock then jumps forward as far.
"""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import pairwise

from pactive_core.model.change import Change, Uptime
from pactive_core.model.durations import DAY, MINUTE
from pactive_core.model.occurrences import LATE
from pactive_core.model.rules import Cron, Interval, Once
from pactive_core.model.slices.clock import (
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
from pactive_core.model.slices.runs import CLOCK_CORRECTED, DeadlineMoved, Outcome, Run
from pactive_core.model.slices.tasks import Task, TaskSpec
from pactive_core.model.state import State

_SHORTEST_SLEEP = timedelta(seconds=5)
_ABOUT_AS_FAR = 0.9
"""A clock that a person corrects by hand is not put back exactly."""


def has_moved(state: State, now: datetime, uptime: Uptime) -> bool:
    """Whether `follow_clock` has anything to record."""
    return bool(
        _stepped_back_from(state, now)
        or (state.set_backs and _restoration(state, state.clock, now, uptime))
        or (state.in_flight and any(_later_deadlines(state, now, uptime)))
    )


def follow_clock(change: Change) -> None:
    """Record what has happened to the clock since the last event."""
    state, now, last = change.state, change.now, change.state.clock
    if before := _stepped_back_from(state, now):
        before = _take_back_restorations(change, before)
        _step_back(change, before, *_first_reading_to_move(state, before, now))
        last = now
    while last and state.set_backs and (length := _restoration(state, last, now, change.uptime)):
        _restore(change, state.set_backs[-1], length)
        last += length
    for run, deadline in list(_later_deadlines(state, now, change.uptime)):
        change.step(run, DeadlineMoved, deadline=deadline)


def _later_deadlines(state: State, now: datetime, uptime: Uptime) -> Iterator[tuple[Run, datetime]]:
    """The turns that have time left, or more of it, since only time awake counts."""
    for run in state.runs_in_flight():
        claim = run.claim
        if not (claim and run.deadline) or claim.awake is None or uptime.awake is None:
            continue
        used = uptime.awake - claim.awake  # Below zero after a restart, which no turn survives.
        if -1 < used < claim.timeout.total_seconds():
            deadline = now + claim.timeout - timedelta(seconds=used)
            if deadline - run.deadline > _SHORTEST_SLEEP:
                yield run, deadline


def _stepped_back_from(state: State, now: datetime) -> datetime | None:
    return state.clock if state.clock and state.clock - now > MINUTE else None


def _take_back_restorations(change: Change, before: datetime) -> datetime:
    """Undo what was taken for a correction, if the clock is now set back past it and further.

    It may have been part of a jump ahead. Returns the reading from which the step goes on.
    """
    now = change.now
    for restored in change.state.restorations[::-1]:
        if now < restored.at and before - restored.length - now > MINUTE:
            change.now = before - restored.length
            _step_back(change, before, restored.since + restored.length, undoes_a_jump=False)
            before, change.now = change.now, now
    return before


def _step_back(change: Change, before: datetime, since: datetime, undoes_a_jump: bool) -> None:
    state, now = change.state, change.now
    revived = _withdraw_early_runs(change, since, before) if undoes_a_jump else []
    ended = _ended_since(state, since) if undoes_a_jump else []
    back, times = shift(since, now - before), dict[str, datetime | None]()
    for task in (*state.tasks.values(), *ended):
        due = _due_after_a_step(task, before - now, now, back, undoes_a_jump, task.id in revived)
        if due != task.next_due_at:
            times[task.id] = due
    change.record(
        ClockStepped,
        before=before,
        next_due_at=times,
        since=since,
        revived=tuple(dict.fromkeys([*revived, *(t.id for t in ended if t.id in times)])),
        uptime=change.uptime.total,
    )


def _first_reading_to_move(state: State, before: datetime, now: datetime) -> tuple[datetime, bool]:
    """The first reading after a gap that may be the jump that is now corrected, else the first.

    Also returns whether the clock has come back into that gap. What was sent and spent before the
    gap keeps its time, and so counts again.
    """
    readings = {before}

    def collect(at: datetime) -> datetime:
        readings.add(at)
        return at

    move_readings(state, collect)
    move_starts(state, collect)
    gaps = pairwise(sorted(readings))
    ends = [end for start, end in gaps if start <= now and end - start >= before - now]
    return (ends[-1], ends[-1] > now) if ends else (min(readings), False)


def _withdraw_early_runs(change: Change, since: datetime, before: datetime) -> list[str]:
    """Close the waiting runs that only the jump made due. Returns the ids of their tasks."""
    state, now = change.state, change.now
    early = [
        run
        for run in state.runs.values()
        if run.phase == "waiting"
        and run.task_id in state.tasks
        and not (run.trigger.by_hand or run.trigger.retry_of)
        and now < run.trigger.due_at < run.trigger.at - LATE
        and run.trigger.at >= since
    ]
    change.now = before  # If the write is cut short after these, the step is still noticed.
    for run in early:
        change.step(run, Outcome, status="cancelled", reason=CLOCK_CORRECTED)
    change.now = now
    return [run.task_id for run in early if run.task_id]


def _ended_since(state: State, since: datetime) -> list[Task]:
    """The tasks that ended by the clock from then on, and whose place nothing has taken."""
    return [
        task
        for task in (ended.task for ended in state.ended.values() if ended.at >= since)
        if (assistant := state.assistants.get(task.assistant_id))
        and task.spec.name not in assistant.task_ids
        and (not task.spec.declarer or task.spec.declarer.name in assistant.declared)
    ]


def _due_after_a_step(
    task: Task, step: timedelta, now: datetime, back: Move, undoes_a_jump: bool, lost_a_run: bool
) -> datetime | None:
    spec, due = with_starts_moved(task.spec, back), task.next_due_at
    sent = task.fired_due_at if task.run_id else task.sent_due_at
    is_owed = undoes_a_jump and (lost_a_run or task.fired_due_at != sent)
    if isinstance(spec.rule, Once):
        is_in_time = now <= spec.rule.at + timedelta(seconds=spec.grace_seconds or 0)
        return spec.rule.at if due or (is_owed and is_in_time) else None
    if due and spec.rule != task.spec.rule and not is_owed:  # An interval that moves as a whole.
        return spec.within_end(due - step)
    if due and due <= now and spec.rule == task.spec.rule:
        return due
    # It comes no sooner than it would have, in case it is now that the clock is wrong.
    would_be = due or task.spec.rule.after(task.fired_due_at or now + step, spec.timezone) or now
    earliest = would_be - step - MINUTE
    if is_owed or (undoes_a_jump and isinstance(spec.rule, Cron)):
        earliest = now
    elif undoes_a_jump and isinstance(spec.rule, Interval):
        earliest -= spec.rule.period / 2  # The point on its grid that is nearest to that time.
    if sent and spec.rule == task.spec.rule and _would_come_again(spec, sent, now):
        earliest = max(earliest, sent)
    return spec.after(max(now, earliest))


def _would_come_again(spec: TaskSpec, sent: datetime, now: datetime) -> bool:
    """Whether an occurrence that has gone out is the next one, or a fixed time of the same day."""
    is_today = isinstance(spec.rule, Cron) and spec.rule.fixed_time and sent - now < DAY
    return is_today or spec.rule.after(now, spec.timezone) == sent


def _restoration(
    state: State, last: datetime | None, now: datetime, uptime: Uptime
) -> timedelta | None:
    """How far the clock was put forward, if it has undone its last step back since `last`."""
    step = state.set_backs[-1].step
    if last is None or last > min(step.before + DAY, step.at + LONGEST_WRONG):
        return None
    jump = now - last
    if step.uptime is not None and uptime.total is not None and uptime.total >= step.uptime:
        jump = min(jump, now - step.at - timedelta(seconds=uptime.total - step.uptime))
    return min(jump, step.length) if jump >= step.length * _ABOUT_AS_FAR else None


def _restore(change: Change, set_back: SetBack, length: timedelta) -> None:
    step, state = set_back.step, change.state
    assert step.since and state.clock  # noqa: PT018
    since, times = step.since - step.length, dict[str, datetime | None]()
    forward, last = shift(since, length), min(state.clock, change.now - length)
    for task in state.tasks.values():
        due = _due_once_restored(task, set_back, length, last, forward)
        if due != task.next_due_at:
            times[task.id] = due
    change.record(ClockRestored, before=change.now - length, since=since, next_due_at=times)


def _due_once_restored(
    task: Task, set_back: SetBack, length: timedelta, last: datetime, forward: Move
) -> datetime | None:
    spec, due = with_starts_moved(task.spec, forward), task.next_due_at
    if isinstance(spec.rule, Once):
        return due and spec.rule.at
    if spec.rule != task.spec.rule:  # An interval that moves as a whole.
        return due and spec.within_end(due + length)
    if task.id in set_back.due_before:
        old = set_back.due_before[task.id]
        if due == set_back.step.next_due_at.get(task.id, old):  # Nothing came of the wrong clock.
            return old
    return spec.after(min(task.fired_due_at or last, last) + length)
