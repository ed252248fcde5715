"""Says in words what a rule means. The words are a phrase that parses to the same times."""

from collections.abc import Callable, Sequence
from datetime import date, datetime
from functools import lru_cache
from itertools import groupby

from pactive_core.model.time.days import MONTHS, WEEKDAYS, Days
from pactive_core.model.time.recurrence import ClockRule, Cron, Interval, Once, Rule
from pactive_core.model.time.zones import instants_of, unambiguous_zone, wall_at, zone_named

_UNITS = (("week", 604800), ("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1))
_MOST_TIMES_LISTED = 24
_MONDAY_TO_FRIDAY = (0, 1, 2, 3, 4)


def describe(rule: Rule, zone: str) -> str:
    """Return a rule in words, with its zone: `every Friday at 16:00 (Europe/Berlin)`."""
    zone = unambiguous_zone(zone)
    if isinstance(rule, Once):
        return f"once on {_instant(rule.at, zone)} ({zone})"
    if isinstance(rule, Interval):
        return f"every {_length(rule.seconds)} ({zone})"
    return _by_the_clock(rule, zone)


def _instant(instant: datetime, zone: str) -> str:
    tz = zone_named(zone)
    wall = wall_at(instant, tz)
    text = f"{_date(wall)} at {wall.time().isoformat('seconds' if wall.second else 'minutes')}"
    is_repeated = len(instants_of(wall, tz)) > 1
    return f"{text} UTC{instant.astimezone(tz).isoformat()[-6:]}" if is_repeated else text


def _date(day: date) -> str:
    return f"{WEEKDAYS[day.weekday()]} {day.day} {MONTHS[day.month - 1]} {day.year}"


@lru_cache(maxsize=256)
def _length(seconds: int) -> str:
    unit, size = next(each for each in _UNITS if seconds % each[1] == 0)
    return _counted(seconds // size, unit)


def _counted(count: int, unit: str) -> str:
    return unit if count == 1 else f"{count} {unit}s"


@lru_cache(maxsize=1024)
def _by_the_clock(rule: ClockRule, zone: str) -> str:
    days = _days_of_cron(rule) if isinstance(rule, Cron) else rule.days
    which, times = days and _days(days), _times(rule, days == Days("day"))
    if not (days and which and times):
        if isinstance(rule, Cron):
            return f"cron {rule.expression} ({zone})"
        from pactive_core.model.time.rrule_text import as_text

        return f"{as_text(rule)} ({zone})"
    text = f"{which} {times}" if rule.fixed_time else f"{which}, {times}"
    if days.calendar and not days.working:
        text += ", except holidays"
    if days.start:
        text += f", starting {_date(days.first_from(days.start) or days.start)}"
    return f"{text} ({zone}, calendar {days.calendar})" if days.calendar else f"{text} ({zone})"


def _times(rule: ClockRule, is_daily: bool) -> str | None:
    minutes = rule.minutes
    if rule.fixed_time:
        in_fields = len({m // 60 for m in minutes}) * len({m % 60 for m in minutes})
        is_long = len(minutes) > _MOST_TIMES_LISTED and in_fields == len(minutes)
        return None if is_long else f"at {_listed([_clock(minute) for minute in minutes])}"
    if len(minutes) == 1:
        return None
    for index in range(len(minutes) if is_daily else 1):  # A daily span may pass midnight.
        first, last = minutes[index], minutes[index - 1]
        step = (minutes[(index + 1) % len(minutes)] - first) % 1440
        if (last - first) % 1440 == step * (len(minutes) - 1) and minutes == tuple(
            sorted((first + n * step) % 1440 for n in range(len(minutes)))
        ):
            return f"every {_length(step * 60)} from {_clock(first)} to {_clock(last)}"
    return None


def _clock(minute: int) -> str:
    return f"{minute // 60:02}:{minute % 60:02}"


def _days(days: Days) -> str | None:
    """Return the days in words, or None if the grammar has none for them."""
    if days.year_days or days.week_numbers or days.week_start:
        return None
    period = f"every {_counted(days.every, days.unit)}"
    months = f" in {_ranges(days.months, lambda month: MONTHS[month - 1])}" if days.months else ""
    if days.month_days or days.nth_weekdays or days.positions:
        which = _days_of_period(days)
        is_yearly = days.unit == "year" or (days.unit, days.every) == ("month", 1)
        if which and is_yearly and len(days.months) == 1:
            return f"every {_counted(days.every, 'year')} on the {which} of{months[3:]}"
        return which and f"{period} on the {which}{months}"
    if days.unit in ("month", "year") and days.every > 1:
        return None
    is_daily = days.unit == "day" and days.every > 1
    if days.working or is_daily:
        off = [day for day in range(7) if days.weekdays and day not in days.weekdays]
        which = "working day" if days.working else ""
        exceptions = f" except {_ranges(off, WEEKDAYS.__getitem__)}" if off else ""
    else:
        which, exceptions = _ranges(days.weekdays, WEEKDAYS.__getitem__) or "day", ""
    if days.every > 1:
        return f"{period}{f' on {which}' if which else ''}{months}{exceptions}"
    return f"every {which}{months}{exceptions}"


def _days_of_period(days: Days) -> str | None:
    """Return words such as `1st and 15th`, `last Friday` or `1st working day`."""
    is_monthly = days.unit == "month" and not (days.every > 1 and days.months)
    is_in_month = is_monthly or (days.unit == "year" and bool(days.months))
    weekdays = {day for day, _ in days.nth_weekdays}
    if days.positions:
        is_said = days.weekdays == (() if days.working else _MONDAY_TO_FRIDAY)
        if is_said and (is_monthly or days.unit == "week") and not (days.month_days or weekdays):
            noun = "working day" if days.working else "weekday"
            return (
                f"{_ordinals(days.positions)} {noun}"
                if max(map(abs, days.positions)) <= 23
                else None
            )
        return None
    if not is_in_month or days.weekdays or len(weekdays) + bool(days.month_days) != 1:
        return None
    if weekdays:
        return f"{_ordinals([n for _, n in days.nth_weekdays])} {WEEKDAYS[weekdays.pop()]}"
    return _ordinals(days.month_days) + (" day" if min(days.month_days) < 0 else "")


def _ordinals(numbers: Sequence[int]) -> str:
    def ordinal(n: int) -> str:
        if n < 0:
            return "last" if n == -1 else f"{ordinal(-n)} last"
        return f"{n}{'th' if 10 < n < 14 else {1: 'st', 2: 'nd', 3: 'rd'}.get(n % 10, 'th')}"

    return _listed([ordinal(n) for n in sorted(numbers, key=lambda n: (n < 0, n))])


def _ranges(numbers: Sequence[int], name: Callable[[int], str]) -> str:
    """List the names of numbers, with three or more in a row as a range."""
    items: list[str] = []
    for _, pairs in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
        names = [name(number) for _, number in pairs]
        items += [f"{names[0]} to {names[-1]}"] if len(names) > 2 else names
    return _listed(items)


def _listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(items[:-1]), *items[-1:])))


def _days_of_cron(rule: Cron) -> Days | None:
    """Return a cron rule's days, unless both of its day fields count, or it uses `LW`."""
    from cronsim import CronSim

    fields = CronSim(rule.expression, datetime(2000, 1, 1))
    _, _, month_field, _, week_field = rule.expression.split()
    if "*" not in (month_field, week_field) or (month_field != "*" and "w" in month_field):
        return None
    if not fields.day_and:
        return None
    months = tuple(sorted(fields.months)) if len(fields.months) < 12 else ()
    if month_field != "*":
        month_days = tuple(sorted(max(day, -1) for day in fields.days))
        return Days("month", months=months, month_days=month_days)
    weekdays = sorted({(day - 1) % 7 for day in fields.weekdays if isinstance(day, int)})
    nth = {((e[0] - 1) % 7, max(e[1], -1)) for e in fields.weekdays if isinstance(e, tuple)}
    return Days(
        "month" if nth else "day",
        months=months,
        weekdays=tuple(weekdays) if len(weekdays) < 7 or nth else (),
        nth_weekdays=tuple(sorted(nth)),
    )
