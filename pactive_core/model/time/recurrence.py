"""The kinds of schedule. Each has `after`, which returns its next occurrence."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from datetime import date, datetime, timedelta, tzinfo
from functools import lru_cache

from pactive_core.model.records import Instant, Record
from pactive_core.model.time.days import Days
from pactive_core.model.time.durations import DAY, MINUTE
from pactive_core.model.time.zones import instants_of, reached_at, wall_at, zone_named

_HORIZON = 50 * 366 * DAY


class Once(Record, frozen=True, tag_field="kind", tag="once"):
    """A single instant."""

    at: Instant
    set_at: Instant
    elapsed: bool = False
    """Whether the instant was given as a delay, and not as a time on the clock."""

    kind = "once"
    per_hour = 0
    frequent = False

    def after(self, instant: datetime, zone: str) -> datetime | None:
        return self.at if self.at > instant else None


class Interval(Record, frozen=True, tag_field="kind", tag="interval"):
    """A fixed period, counted from an anchor."""

    seconds: int
    anchor: Instant

    kind = "interval"

    @property
    def per_hour(self) -> float:
        return 3600 / self.seconds

    @property
    def frequent(self) -> bool:
        return self.seconds < 3600

    @property
    def period(self) -> timedelta:
        return timedelta(seconds=self.seconds)

    def after(self, instant: datetime, zone: str) -> datetime:
        period = self.period
        return self.anchor + ((instant - self.anchor) // period + 1) * period


class Cron(Record, frozen=True, tag_field="kind", tag="cron"):
    """A cron rule, as Debian reads it. cronsim matches wall times; daylight saving is done here."""

    expression: str
    per_hour: int = 1
    """How often the rule fires in an hour in which it fires at all."""

    kind = "cron"

    @property
    def minutes(self) -> tuple[int, ...]:
        """The times of day, in minutes after midnight and in order."""
        return times_of_day(*self.expression.split()[:2])

    @property
    def frequent(self) -> bool:
        """Whether the rule recurs more often than hourly, over a day on which it fires."""
        return self.per_hour > 1 and len(self.minutes) > 24

    @property
    def fixed_time(self) -> bool:
        """Whether the time is fixed. In Debian, a minute or hour of `*` follows the wall clock."""
        minute, hour, *_ = self.expression.split()
        return minute[0] != "*" and hour[0] != "*"

    @property
    def days(self) -> "CronDays":
        return CronDays(self.expression.split(" ", 2)[2])

    def after(self, instant: datetime, zone: str) -> datetime | None:
        return _next_by_the_clock(self, instant, zone)


class CronDays(Record, frozen=True):
    """The days that cron's last three fields match."""

    fields: str

    def first_from(self, day: date) -> date | None:
        return _first_day_from(self.fields, day)


class RRule(Record, frozen=True, tag_field="kind", tag="rrule"):
    """Times of day on some days, where cron cannot say them."""

    days: Days
    minutes: tuple[int, ...]
    """The times of day, in minutes after midnight and in order."""
    fixed_time: bool = True
    """As in `Cron`: whether a time fires once on a day whose clocks skip or repeat it."""

    kind = "rrule"

    def __post_init__(self) -> None:
        times = self.minutes
        if not (times and 0 <= times[0] <= times[-1] < 1440 and list(times) == sorted(set(times))):
            raise ValueError("its times of day are out of range or of order")

    @property
    def per_hour(self) -> int:
        return _most_in_an_hour(self.minutes)

    @property
    def frequent(self) -> bool:
        return len(self.minutes) > 24

    def after(self, instant: datetime, zone: str) -> datetime | None:
        return _next_by_the_clock(self, instant, zone)


ClockRule = Cron | RRule
"""A rule that goes by the wall clock. It has `days`, `minutes` and `fixed_time`."""


def _next_by_the_clock(rule: ClockRule, instant: datetime, zone: str) -> datetime | None:
    tz = zone_named(zone)
    start, fixed_time = _earliest_wall_to_come(instant, tz), rule.fixed_time
    repeat: datetime | None = None  # The first that comes again, after clocks have gone back.
    for wall in _walls_after(rule, start):
        instants = reached_at(wall, tz)[:1] if fixed_time else instants_of(wall, tz)
        if instants and instants[0] > instant:
            return min(repeat, instants[0]) if repeat else instants[0]
        if instants and instants[-1] > instant:
            repeat = repeat or instants[-1]
        if wall - start > _HORIZON:
            break
    return repeat


def _walls_after(rule: ClockRule, start: datetime) -> Iterator[datetime]:
    """Yield the matching wall times. Times and days are cached apart, as cronsim starts slowly."""
    times, days, today = rule.minutes, rule.days, start.date()
    day = days.first_from(today)
    while day:
        gone = bisect_right(times, start.hour * 60 + start.minute) if day == today else 0
        midnight = datetime(day.year, day.month, day.day)
        for index in range(gone, len(times)):
            yield midnight + times[index] * MINUTE
        day = days.first_from(day + DAY)


@lru_cache(maxsize=256)
def _most_in_an_hour(minutes: tuple[int, ...]) -> int:
    return max(Counter(minute // 60 for minute in minutes).values())


@lru_cache(maxsize=4096)
def times_of_day(minutes: str, hours: str) -> tuple[int, ...]:
    """Return the minutes after midnight that cron's first two fields match, in order."""
    from cronsim import CronSim

    fields = CronSim(f"{minutes} {hours} * * *", datetime(2000, 1, 1))
    return tuple(sorted(hour * 60 + minute for hour in fields.hours for minute in fields.minutes))


@lru_cache(maxsize=4096)
def _first_day_from(fields: str, day: date) -> date | None:
    from cronsim import CronSim

    found = next(CronSim(f"0 0 {fields}", datetime(day.year, day.month, day.day) - MINUTE), None)
    return found.date() if found else None


def _earliest_wall_to_come(instant: datetime, zone: tzinfo) -> datetime:
    """Return the wall time now, or just before clocks go back, the earliest that will repeat."""
    wall = wall_at(instant, zone)
    return wall - (instants_of(wall, zone)[-1] - instant)


Rule = Once | Interval | Cron | RRule
