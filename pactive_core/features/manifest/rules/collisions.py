"""Finds tasks that fire at the same real instant, across zones, without listing a year of each."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import chain, combinations, islice, pairwise, product
from math import gcd
from typing import NamedTuple

from pactive_core.model.events.tasks import Task, TaskSpec
from pactive_core.model.time.days import Days
from pactive_core.model.time.durations import DAY, HOUR, MINUTE
from pactive_core.model.time.recurrence import ClockRule, CronDays, Interval, Once
from pactive_core.model.time.zones import zone_named

YEAR = 366 * DAY
MOST_REPORTED = 20

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SECOND = timedelta(seconds=1)
_DAY = 1440

Slots = dict[int, int]
"""For each minute of the UTC day, a bit for each day on which the task fires then."""


class Span(NamedTuple):
    """A task's first occurrence to come, and the instant after which none counts."""

    start: datetime
    end: datetime


class Collision(NamedTuple):
    at: datetime
    first: Task
    second: Task


def collisions(tasks: Sequence[Task], now: datetime) -> list[Collision]:
    """Return each pair that collides within a year, with the first instant at which it does."""
    found = _within(tasks, now, count_times=False)
    # Counting out `times` is slow, and it can only take collisions away.
    if found and any(task.spec.times for task in tasks):
        return _within(tasks, now, count_times=True)
    return found


def _within(tasks: Sequence[Task], now: datetime, count_times: bool) -> list[Collision]:
    spans = {task.id: span for task in tasks if (span := _span(task, now, count_times))}
    tasks = [task for task in tasks if task.id in spans]
    by_minute = [task for task in tasks if _is_by_the_minute(task)]
    others = [task for task in tasks if not _is_by_the_minute(task)]
    found = [
        *_among_minutes(by_minute, spans, now),
        *islice(_with_others(others, by_minute, spans), MOST_REPORTED),
    ]
    return sorted(found, key=lambda collision: collision.at)[:MOST_REPORTED]


def _is_by_the_minute(task: Task) -> bool:
    rule = task.spec.rule
    return isinstance(rule, ClockRule) or (
        isinstance(rule, Once) and not (rule.at - _EPOCH) % MINUTE
    )


def _span(task: Task, now: datetime, count_times: bool) -> Span | None:
    spec, due = task.spec, task.next_due_at
    start = due if due is None or due >= now else spec.after(now)
    end = min(now + YEAR, spec.until.at) if spec.until else now + YEAR
    if start is None or start > end:
        return None
    if spec.times is None or not count_times:
        return Span(start, end if spec.recurs else start)
    # All that is due already, or waits, goes out as one run.
    owed = start != due or bool(task.run_id and task.fired_due_at != task.sent_due_at)
    left = spec.times - task.handovers - owed
    if left > spec.rule.per_hour * ((end - start) / HOUR + 2) + 1:
        return Span(start, end)
    last = start
    for _ in range(left - 1):
        following = spec.after(last)
        if following is None or following > end:
            break
        last = following
    return Span(start, last) if left > 0 else None


def _among_minutes(
    tasks: Sequence[Task], spans: dict[str, Span], now: datetime
) -> Iterator[Collision]:
    """Find collisions among tasks that fire on whole minutes, by intersecting their day bits."""
    first_day = _minutes(now) // _DAY - 1
    taken: Slots = {}
    holders: dict[int, list[tuple[int, int]]] = {}
    earliest: dict[tuple[int, int], int] = {}
    for index, task in enumerate(tasks):
        start, end = map(_minutes, spans[task.id])
        for slot, days in _slots(task, start, end, first_day).items():
            for other, theirs in holders[slot] if days & taken.get(slot, 0) else ():
                if both := days & theirs:
                    minute = (first_day + (both & -both).bit_length() - 1) * _DAY + slot
                    earliest[other, index] = min(minute, earliest.get((other, index), minute))
            taken[slot] = taken.get(slot, 0) | days
            holders.setdefault(slot, []).append((index, days))
        if len(earliest) >= MOST_REPORTED:
            break
    for (first, second), minute in earliest.items():
        yield Collision(_EPOCH + minute * MINUTE, tasks[first], tasks[second])


def _slots(task: Task, start: int, end: int, first_day: int) -> Slots:
    slots: Slots = {}

    def add(minute: int) -> None:
        if start <= minute <= end:
            slots[minute % _DAY] = slots.get(minute % _DAY, 0) | 1 << (minute // _DAY - first_day)

    rule, zone = task.spec.rule, task.spec.timezone
    if not isinstance(rule, ClockRule):
        add(start)
        return slots
    times, wall_days = rule.minutes, _day_bits(rule.days, first_day)
    for begins, ends, offset, jump in _stretches(zone, first_day):
        in_gap = any((time - begins - offset + jump) % _DAY < jump for time in times)
        change = _EPOCH + begins * MINUTE
        if in_gap and rule.after(change - MINUTE, zone) == change:
            add(begins)  # A fixed time in the gap fires right after it.
        low = max(start, begins - min(jump, 0) * rule.fixed_time)  # One that is repeated, once.
        high = min(end, ends - 1)
        for time in times:
            shift, slot = divmod(time - offset, _DAY)
            first, last = -((slot - low) // _DAY) - first_day, (high - slot) // _DAY - first_day
            if first <= last:
                days = wall_days << shift if shift >= 0 else wall_days >> -shift
                slots[slot] = slots.get(slot, 0) | days & (1 << last + 1) - (1 << first)
    return slots


@lru_cache(maxsize=1024)
def _day_bits(days: Days | CronDays, first_day: int) -> int:
    first, bits = _EPOCH.date() + first_day * DAY, 0
    day = days.first_from(first)
    while day and day - first <= YEAR + 3 * DAY:
        bits |= 1 << (day - first).days
        day = days.first_from(day + DAY)
    return bits


@lru_cache(maxsize=256)
def _stretches(zone: str, first_day: int) -> list[tuple[int, int, int, int]]:
    """Return the spans in which a zone keeps one offset: start, end, offset, and jump into it."""

    def offset_at(minute: int) -> int:
        local = (_EPOCH + minute * MINUTE).astimezone(zone_named(zone))
        return (local.utcoffset() or timedelta()) // MINUTE

    days = range(first_day * _DAY, (first_day + YEAR.days + 4) * _DAY, _DAY)
    changes = [days[0]]
    for low, high in pairwise(days):
        if offset_at(low) != offset_at(high):
            same = bisect_left(range(low, high), True, key=lambda m: offset_at(m) != offset_at(low))
            changes.append(low + same)
    return [
        (begins, ends, offset_at(begins), offset_at(begins) - offset_at(begins - 1))
        for begins, ends in pairwise([*changes, days[-1]])
    ]


def _with_others(
    others: Sequence[Task], by_minute: Sequence[Task], spans: dict[str, Span]
) -> Iterator[Collision]:
    """Find the remaining collisions. Only tasks with the same fraction of a second can meet."""
    one_offs: dict[datetime, list[Task]] = {}
    intervals: dict[int, list[Task]] = {}
    for task in others:
        start = spans[task.id].start
        if task.spec.recurs:
            intervals.setdefault(start.microsecond, []).append(task)
        else:
            one_offs.setdefault(start, []).append(task)
    for first, second in chain(
        *(combinations(group, 2) for group in (*one_offs.values(), *intervals.values())),
        *(product(group, intervals.get(at.microsecond, ())) for at, group in one_offs.items()),
        product(intervals.get(0, ()), by_minute),
    ):
        if at := _first_shared(first.spec, spans[first.id], second.spec, spans[second.id]):
            yield Collision(at, first, second)


def _first_shared(one: TaskSpec, its: Span, other: TaskSpec, theirs: Span) -> datetime | None:
    start, end = max(its.start, theirs.start), min(its.end, theirs.end)
    at = one.after(start - timedelta.resolution) if start <= end else None
    if at and isinstance(one.rule, Interval) and isinstance(other.rule, Interval):
        # The Chinese remainder theorem gives the number of steps to the other's grid.
        step, period, gap = one.rule.seconds, other.rule.seconds, (theirs.start - at) // _SECOND
        common = gcd(step, period)
        steps = gap // common * pow(step // common, -1, period // common) % (period // common)
        meets = gap % common == 0 and steps * step <= (end - at) // _SECOND
        return at + steps * step * _SECOND if meets else None
    while at and at <= end:
        following = other.after(at - timedelta.resolution)
        if following == at:
            return at
        at = following and one.after(following - timedelta.resolution)
    return None


def _minutes(instant: datetime) -> int:
    return (instant - _EPOCH) // MINUTE
