"""Keeps the state true when the clock is set, and when the machine sleeps.

A jump ahead cannot be told from a machine that was off, so it is taken as that. A step back is
either the correction of such a jump, or itself the mistake. So it is handled in a way that is safe
in both cases, and is undone if the clock then jumps forward as far.
"""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

from pactive_core.model.change import Change, Uptime
from pactive_core.model.events.clock import (
    LONGEST_WRONG,
    ClockRestored,
    ClockStepped,
    SetBack,
    move_readings,
    move_starts,
    shift,
)
from pactive_core.model.events.runs import CLOCK_CORRECTED, DeadlineMoved, Run
from pactive_core.model.events.tasks import Task
from pactive_core.model.runs.occurrences import LATE
from pactive_core.model.state import State
from pactive_core.model.tasks.reschedule import Step, due_after_restoring, due_after_step_back
from pactive_core.model.time.durations import DAY, MINUTE

_SHORTEST_SLEEP = timedelta(seconds=5)
_ABOUT_AS_FAR = 0.9
"""A clock that a person corrects by hand is not put back exactly."""


class _Moving(NamedTuple):
    """The readings from `since` on move back, but not to before `floor`."""

    since: datetime
    floor: datetime | None = None
    in_gap: bool = False
    """The clock has come back into the gap before `since`."""


def was_set_back(state: State, now: datetime) -> bool:
    return _stepped_back_from(state, now) is not None


def has_moved(state: State, now: datetime, uptime: Uptime) -> bool:
    """Return whether `follow_clock` has anything to record."""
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
        _step_back(change, before, _readings_to_move(state, before, now))
        last = now
    while last and state.set_backs and (length := _restoration(state, last, now, change.uptime)):
        _restore(change, state.set_backs[-1], length)
        last += length
    for run, deadline in list(_later_deadlines(state, now, change.uptime)):
        change.step(run, DeadlineMoved, deadline=deadline)


def _later_deadlines(state: State, now: datetime, uptime: Uptime) -> Iterator[tuple[Run, datetime]]:
    """Yield the runs whose deadlines move later, since only time awake counts."""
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
            _step_back(change, before, _Moving(restored.since + restored.length))
            before, change.now = change.now, now
    return before


def _step_back(change: Change, before: datetime, moving: _Moving) -> None:
    state, now, (since, floor, in_gap) = change.state, change.now, moving
    cancelled = _cancel_early_runs(change, before) if in_gap else []
    ended = _ended_since(state, since) if in_gap else []
    step, times = Step(before, now, shift(since, now - before, floor), in_gap), {}
    for task in (*state.tasks.values(), *ended):
        due = due_after_step_back(task, step, lost_a_run=task.id in cancelled)
        if due != task.next_due_at:
            times[task.id] = due
    change.record(
        ClockStepped,
        before=before,
        next_due_at=times,
        since=since,
        floor=floor,
        revived=tuple(dict.fromkeys([*cancelled, *(t.id for t in ended if t.id in times)])),
        uptime=change.uptime.total,
    )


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
    return _Moving(min(readings))


def _cancel_early_runs(change: Change, before: datetime) -> list[str]:
    """Cancel the waiting runs that only the jump made due, and return their tasks' ids."""
    state, now = change.state, change.now
    early = [
        run
        for run in state.runs.values()
        if run.phase == "waiting"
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


def _restoration(
    state: State, last: datetime | None, now: datetime, uptime: Uptime
) -> timedelta | None:
    """Return how far the clock went forward, if it has undone its last step back since `last`."""
    step = state.set_backs[-1].step
    if last is None or last > min(step.before + DAY, step.at + LONGEST_WRONG):
        return None
    jump = now - last
    if step.uptime is not None and uptime.total is not None and uptime.total >= step.uptime:
        jump = min(jump, now - step.at - timedelta(seconds=uptime.total - step.uptime))
    return min(jump, step.length) if jump >= step.length * _ABOUT_AS_FAR else None


def _restore(change: Change, set_back: SetBack, length: timedelta) -> None:
    state, now, since = change.state, change.now, set_back.step.earliest_moved
    assert state.clock
    step = Step(now - length, now, shift(since, length))
    ended = [task for task in _ended_since(state, since) if task.id in set_back.due_before]
    times = {}
    for task in (*state.tasks.values(), *ended):
        due = due_after_restoring(task, set_back, step, min(state.clock, step.before))
        if due != task.next_due_at:
            times[task.id] = due
    revived = tuple(task.id for task in ended if task.id in times)
    change.record(
        ClockRestored, before=step.before, since=since, next_due_at=times, revived=revived
    )
