"""Keeps the state true when the clock is set, and when the machine sleeps.

A jump ahead cannot be told from a machine that was off, so it is taken as that. A step back is
either the correction of such a jump, or itself the mistake. So it is handled in a way that is safe
in both cases, and is undone if the clock then jumps forward as far.
"""

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta

from msgspec import Struct

from pactive_core.model.change import Change, Uptime
from pactive_core.model.events.clock import ABOUT_AS_FAR, LONGEST_WRONG, DeadlineMoved
from pactive_core.model.events.runs import Run
from pactive_core.model.indexes.flights import Flights
from pactive_core.model.state import State
from pactive_core.model.time.durations import DAY, MINUTE

_SHORTEST_SLEEP = timedelta(seconds=5)


class LastTicks(Struct, frozen=True):
    """When rounds last ran. A round with nothing to do leaves no other trace."""

    tick: datetime | None
    take: datetime | None
    """An `outbox take` serves the outbox alone, so it must not hide that cron has stopped."""
    rounds: Mapping[str, datetime | None] = {}
    """Those of each machine that shares a database, by its id, if they were asked for."""

    @property
    def either(self) -> datetime | None:
        return max(filter(None, (self.tick, self.take, *self.rounds.values())), default=None)


def was_set_back(state: State, now: datetime) -> bool:
    return state.clock is not None and state.clock - now > MINUTE


def has_moved(state: State, now: datetime, uptime: Uptime) -> bool:
    """Return whether `follow_clock` has anything to record."""
    return _was_set(state, now, uptime) or any(_later_deadlines(state, now, uptime))


def follow_clock(change: Change) -> None:
    """Record what has happened to the clock since the last event."""
    state, now, uptime, last = change.state, change.now, change.uptime, change.state.clock
    if last and _was_set(state, now, uptime):
        from pactive_core.model import clock_steps  # A clock is rarely set.

        if was_set_back(state, now):
            clock_steps.follow_step_back(change, last)
            last = now
        while length := _restoration(state, last, now, uptime):
            clock_steps.restore(change, state.set_backs[-1], last, length)
            last += length
    for run, deadline in list(_later_deadlines(state, now, uptime)) if state.in_flight else ():
        change.step(run, DeadlineMoved, deadline=deadline)


def _was_set(state: State, now: datetime, uptime: Uptime) -> bool:
    return was_set_back(state, now) or bool(_restoration(state, state.clock, now, uptime))


def _later_deadlines(state: State, now: datetime, uptime: Uptime) -> Iterator[tuple[Run, datetime]]:
    """Yield the runs whose deadlines move later, since only time awake counts."""
    if not state.in_flight or uptime.awake is None:
        return
    slept = now.timestamp() - uptime.awake - Flights.of(state).least_lag
    for run in state.runs_in_flight() if slept >= _SHORTEST_SLEEP.total_seconds() else ():
        claim = run.claim
        if not (claim and run.deadline) or claim.awake is None:
            continue
        if not state.machines.is_ours(claim):
            continue  # Uptimes compare only on the machine that noted them.
        used = uptime.awake - claim.awake  # Below zero after a restart, which no turn survives.
        if -1 < used < claim.timeout.total_seconds():
            deadline = now + claim.timeout - timedelta(seconds=used)
            if deadline - run.deadline > _SHORTEST_SLEEP:
                yield run, deadline


def _restoration(
    state: State, last: datetime | None, now: datetime, uptime: Uptime
) -> timedelta | None:
    """Return how far the clock went forward, if it has undone its last step back since `last`."""
    step = state.set_backs[-1].step if state.set_backs else None
    if not (step and last) or last > min(step.before + DAY, step.at + LONGEST_WRONG):
        return None
    if not state.machines.is_ours(step):
        return None  # Without its uptime, a quiet spell would pass for a jump.
    jump = now - last
    if step.uptime is not None and uptime.total is not None and uptime.total >= step.uptime:
        jump = min(jump, now - step.at - timedelta(seconds=uptime.total - step.uptime))
    return min(jump, step.length) if jump >= step.length * ABOUT_AS_FAR else None
