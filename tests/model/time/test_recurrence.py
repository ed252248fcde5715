"""Cron against a model that watches a wall clock minute by minute, as Debian's daemon does."""

from bisect import bisect_right
from datetime import timedelta
from functools import cache
from zoneinfo import ZoneInfo

import pytest

from model.scenes import at, drain
from support.agents import lift_limits

MINUTE, HOUR, DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)

CHANGES = [
    ("America/New_York", "03-14T07:00", 60),
    ("America/New_York", "11-07T06:00", -60),
    ("Europe/Berlin", "03-28T01:00", 60),
    ("Europe/Berlin", "10-31T01:00", -60),
    ("Australia/Lord_Howe", "04-03T15:00", -30),
    ("Australia/Lord_Howe", "10-02T15:30", 30),
    ("Pacific/Chatham", "04-03T14:00", -60),
    ("Pacific/Chatham", "09-25T14:00", 60),
    ("America/Santiago", "04-04T03:00", -60),  # Midnight becomes 23:00 of the day before.
    ("America/Santiago", "09-05T04:00", 60),  # The day has no midnight.
    ("America/Havana", "11-07T05:00", -60),  # The day has two.
    ("Antarctica/Troll", "03-28T01:00", 120),
    ("Antarctica/Troll", "10-31T01:00", -120),
]
RULES = [
    "0 0 * * *", "30 0 * * *", "30 1 * * *", "45 1 * * *", "0 2 * * *", "15 2 * * *", "0 3 * * *",
    "0,30 2 * * *", "10,50 0-3 * * *", "59 23 * * *", "0 0-23 * * *", "30 23 * * 6", "0 0 * * 0",
    "* * * * *", "*/30 * * * *", "*/7 * * * *", "15 * * * *", "0 */2 * * *", "*/20 2 * * *",
    "*/15 0,23 * * 6,0", "30 2 1-7 * 0", "30 1 */2 * 0-6",
]  # fmt: skip


@cache
def values(field, low, high):
    found = set()
    for item in field.split(","):
        span, _, step = item.partition("/")
        first, _, last = (f"{low}-{high}" if span == "*" else span).partition("-")
        found.update(range(int(first), int(last or first) + 1, int(step or 1)))
    return found


def matches(fields, wall):
    minute, hour, day, month, weekday = fields
    if wall.minute not in values(minute, 0, 59) or wall.hour not in values(hour, 0, 23):
        return False
    days = wall.day in values(day, 1, 31), wall.isoweekday() % 7 in values(weekday, 0, 6)
    join = all if "*" in (day[0], weekday[0]) else any
    return wall.month in values(month, 1, 12) and join(days)


@cache
def watch(zone, change):
    """Each minute around the change, what the clock shows, and the times that it first reaches."""
    tz, seen = ZoneInfo(zone), []
    instant = change - 1.5 * DAY
    highest = instant.astimezone(tz).replace(tzinfo=None)
    while (instant := instant + MINUTE) < change + 1.5 * DAY:
        wall, reached = instant.astimezone(tz).replace(tzinfo=None), []
        while highest < wall:
            highest += MINUTE
            reached.append(highest)
        seen.append((instant, wall, reached))
    return seen


def firings(rule, zone, change):
    fields = rule.split()
    follows_the_clock = "*" in (fields[0][0], fields[1][0])
    return [
        instant
        for instant, wall, reached in watch(zone, change)
        if any(matches(fields, each) for each in ([wall] if follows_the_clock else reached))
    ]


@pytest.mark.parametrize(("zone", "change", "shift"), CHANGES)
@pytest.mark.slow
def test_cron_agrees_with_a_clock_watcher_from_any_start(p, zone, change, shift):
    change, tz = at(change), ZoneInfo(zone)
    before, after = (each.astimezone(tz).utcoffset() for each in (change - MINUTE, change))
    assert after - before == shift * MINUTE
    minutes = (-1500, -121, -90, -60, -45, -30, -15, -1, 0, 1, 10, 29, 30, 45, 60, 119, 120)
    starts = [change + each * MINUTE for each in minutes] + [change - timedelta(milliseconds=1)]
    for rule in RULES:
        expected = firings(rule, zone, change)
        for start in starts:
            wanted = expected[bisect_right(expected, start) :][:3]
            found = p.when(rule, start=start, count=len(wanted) or 1, tz=zone)
            inside = [each for each in found if each < change + 1.5 * DAY]
            assert inside == wanted, (rule, start)


@pytest.mark.parametrize(("zone", "change", "_"), CHANGES[:2] + CHANGES[4:6] + CHANGES[8:10])
def test_tasks_go_out_when_the_clock_watcher_says(p, clock, zone, change, _):
    change, rules = at(change), ["0,30 0-2,23 * * *", "*/30 * * * *"]
    start, end = change - 2 * HOUR, change + 2 * HOUR
    clock.set(start)
    lift_limits(p)
    for rule in rules:
        p.tasks.schedule(rule, rule, tz=zone)
    sent = []
    while clock.now < end:
        clock.advance("15m")
        sent += [(rule, clock.now) for rule in drain(p)]
    expected = [(r, t) for r in rules for t in firings(r, zone, change) if start < t <= end]
    assert sorted(sent) == sorted(expected)


def test_an_interval_keeps_its_grid_however_late_each_run_is(p, clock):
    clock.set(at("00:07:13"))
    task = p.tasks.schedule("x", "every 1h")
    for _ in range(5):
        clock.advance("1h7m")
        assert drain(p) == ["x"]
    assert p.tasks.get(task.id).next_due_at == at("06:07:13")
