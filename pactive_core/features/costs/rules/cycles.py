"""Detects that a forecast's simulation has begun to repeat itself, and skips the repeats."""

from collections import deque
from collections.abc import Callable, Iterator
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from pactive_core.features.costs.rules.phase import Phase, move_on, phase_of
from pactive_core.model import config
from pactive_core.model.events.tasks import TaskSpec
from pactive_core.model.state import State
from pactive_core.model.time.days import Days
from pactive_core.model.time.durations import DAY, HOUR, MINUTE
from pactive_core.model.time.recurrence import ClockRule, CronDays, Interval
from pactive_core.model.time.zones import reached_at, wall_at, zone_named

Repeat = Callable[[timedelta, int], None]
"""Counts all that has happened since some moment so many times more, a period apart."""

_MARKS_KEPT = 16


class _Mark(NamedTuple):
    """A moment just before a round, with which later ones are compared."""

    at: datetime
    phase: Phase
    next_times: list[datetime | None]
    repeat: Repeat


class Cycles:
    """Skips the periods of a simulation that would be just like the one before.

    As in Brent's search for a cycle, the 1st, 2nd, 4th, 8th… look since the last skip is kept.
    """

    def __init__(
        self, state: State, start: datetime, end: datetime, start_counting: Callable[[], Repeat]
    ) -> None:
        self._state, self._start, self._end = state, start, end
        self._start_counting = start_counting
        self._marks: deque[_Mark] = deque(maxlen=_MARKS_KEPT)
        self._first_seq = self._looked_seq = state.seq
        self._looked_at, self._looks = self._start, 0

    def skip(self, now: datetime) -> timedelta:
        """Move the state on by whole periods, and return how far. A round must be due `now`."""
        state, furthest, best = self._state, timedelta(), None
        if not self._is_worth_a_look(now):
            return furthest
        self._looked_at, self._looked_seq, self._looks = now, state.seq, self._looks + 1
        phase = phase_of(state, now)
        for mark in reversed(self._marks):
            if mark.phase == phase and (cycling := self._cycling_since(mark, now)) is not None:
                period = now - mark.at
                length = (self._repeats_until(mark, now, cycling) - now) // period * period
                if length > furthest:
                    furthest, best = length, (mark, cycling)
        if self._looks.bit_count() == 1:
            next_times = [task.next_due_at for task in state.tasks.values()]
            self._marks.append(_Mark(now, phase, next_times, self._start_counting()))
        if best:
            mark, cycling = best
            mark.repeat(now - mark.at, furthest // (now - mark.at))
            move_on(state, furthest, cycling)
            self._looked_at, self._looks = now + furthest, 0
        return furthest

    def _is_worth_a_look(self, now: datetime) -> bool:
        """A look costs time for each task, so it is hourly only if there is as much other work."""
        state = self._state
        beat = HOUR if state.seq - self._looked_seq >= len(state.tasks) else DAY
        if (now - self._start) // beat == (self._looked_at - self._start) // beat:
            return False
        oldest = next(iter(state.runs.values()), None)
        return oldest is None or oldest.trigger.seq > self._first_seq

    def _cycling_since(self, mark: _Mark, now: datetime) -> dict[str, datetime] | None:
        """Return the next times at the mark of the tasks that have since moved on by a period.

        None means that some task has moved by another length, or that the minutes by which the
        queue is ordered would fall differently. Ticks cannot, since both ends are rounds.
        """
        period, cycling = now - mark.at, {}
        if period % MINUTE:
            return None
        for task, then in zip(self._state.tasks.values(), mark.next_times, strict=True):
            if task.next_due_at != then:
                if then is None or task.next_due_at != then + period:
                    return None
                cycling[task.id] = then
        return cycling

    def _repeats_until(self, mark: _Mark, now: datetime, cycling: dict[str, datetime]) -> datetime:
        """Return a time up to which every round is like the one a period before."""
        state, period = self._state, now - mark.at
        until = min([self._end, *mark.phase.milestones])
        for task in state.tasks.values():
            if task.id not in cycling and state.can_fire(task):
                until = min(until, state.due_at(task, now) or until)
            if task.spec.until and task.spec.is_paced and not state.is_paused(task):
                until = min(until, task.spec.until.at - HOUR)  # Its part of a limit then shrinks.
        for assistant in state.assistants.values():
            if config.QUIET_HOURS.of(state, assistant):
                zone = config.TIMEZONE.of(state, assistant)
                # A run that quiet hours hold is told their end, which may be a day ahead.
                until = now if period % DAY else min(until, self._steady_until(zone, mark.at) - DAY)
        for task_id, then in cycling.items():
            if until < now + period:
                break
            for end in self._rule_ends(state.tasks[task_id].spec, min(then, mark.at), period):
                until = min(until, end - max(then - mark.at, timedelta()))  # It looks that far on.
        return until - timedelta.resolution

    def _rule_ends(self, spec: TaskSpec, since: datetime, period: timedelta) -> Iterator[datetime]:
        """Yield the times from which a task's occurrences may not be those of a period before."""
        rule, zone = spec.rule, spec.timezone
        if spec.until:
            yield spec.until.at
        if isinstance(rule, ClockRule) and _repeats_daily(rule.minutes, period):
            yield self._steady_until(zone, since)
            yield _first_other_day(rule.days, zone, since, self._end, period)
        elif not isinstance(rule, Interval) or period % rule.period:
            yield since

    def _steady_until(self, zone: str, since: datetime) -> datetime:
        """Return a time up to which the zone's clocks are not changed, from `since` on."""
        changes = _clock_changes(zone, self._start, self._end)
        return next((first for first, last in changes if last >= since), self._end)


@lru_cache(maxsize=256)
def _repeats_daily(minutes: tuple[int, ...], period: timedelta) -> bool:
    """Return whether the times of day are the same a period later."""
    return {(minute + period // MINUTE) % 1440 for minute in minutes} == {*minutes}


def _first_other_day(
    days: Days | CronDays, zone: str, since: datetime, end: datetime, period: timedelta
) -> datetime:
    """Return the start of the first day that differs from one of the two a period before it."""
    tz = zone_named(zone)
    day, last = wall_at(since + period, tz).date(), wall_at(end, tz).date()
    day = _first_unlike(days, day, last, frozenset({period // DAY, -(-period // DAY)}))
    return reached_at(datetime.combine(day, time()), tz)[0]


@lru_cache(maxsize=256)  # Many tasks have the same days.
def _first_unlike(days: Days | CronDays, day: date, last: date, lags: frozenset[int]) -> date:
    def has(each: date) -> bool:
        return days.first_from(each) == each

    while day <= last and all(has(day) == has(day - lag * DAY) for lag in lags):
        day += DAY
    return day


@lru_cache(maxsize=64)
def _clock_changes(zone: str, start: datetime, end: datetime) -> list[tuple[datetime, datetime]]:
    """Return in order spans that hold each change of the zone's clocks, and the hour it repeats."""
    hours = (start - DAY + n * HOUR for n in range((end - start + 2 * DAY) // HOUR))
    offsets = ((at, at.astimezone(zone_named(zone)).utcoffset() or timedelta()) for at in hours)
    return [(a, b + abs(new - old)) for (a, old), (b, new) in pairwise(offsets) if new != old]
