"""Turns a phrase that does not recur into an instant."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo

from msgspec.structs import replace

from pactive_core.model.time.days import LAST_YEAR, MONTHS, WEEKDAYS, Days
from pactive_core.model.time.durations import DAY
from pactive_core.model.time.grammar import hours, lengths
from pactive_core.model.time.grammar.phrase import Phrase
from pactive_core.model.time.recurrence import Once
from pactive_core.model.time.refusals import Refusal
from pactive_core.model.time.zones import next_time_of_day, reached_at, wall_at, zone_named

DAY_PARTS = (
    *("shift", "says_next", "weekdays", "working"),
    *("positions", "month_days", "months", "year"),
)
_TIME_PARTS = ("times", "same_time", "daypart", "offset", "count")
_LONGEST_SEARCH = 8 * 366 * DAY
"""From one 29 February to the next."""


def once(phrase: Phrase, now: datetime, zone: str, calendar: str | None) -> Once:
    """Return the instant that the phrase names."""
    if phrase.count not in (None, 1):
        raise Refusal("a number of runs is given with --times")
    tz = zone_named(zone) if phrase.offset is None else timezone(timedelta(minutes=phrase.offset))
    if phrase.delay:
        return _delayed(phrase, now, tz, calendar)
    phrase.require_only("a single time", *DAY_PARTS, *_TIME_PARTS)
    wall = wall_at(now, tz)
    meant = _time(phrase, wall)
    day_parts = phrase.said().intersection(DAY_PARTS)
    is_tonight = meant.is_next_day and day_parts == {"shift"} and phrase.shift == (0, "d")
    if is_tonight or not day_parts:
        return Once(next_time_of_day(meant.clock, now, tz), now)
    if meant.is_either_day:
        raise hours.which_night(phrase, phrase.times[0], meant)
    night = DAY * meant.is_next_day
    is_over = reached_at(datetime.combine(wall + night, meant.clock), tz)[-1] <= now
    day = day_of(phrase, wall.date(), calendar, skips_today=is_over)
    instants = _instants(datetime.combine(day, meant.clock) + night, tz)
    return Once(instants[0] if instants[0] >= now or phrase.year else instants[-1], now)


def _time(phrase: Phrase, wall: datetime) -> hours.TimeOfDay:
    if phrase.same_time and not (phrase.times or phrase.daypart):
        return hours.TimeOfDay(wall.time().replace(microsecond=0))
    if not phrase.times:
        what = "a date" if phrase.month_days else "a day"
        raise hours.no_time(phrase, f"{what} needs a time")
    if len(phrase.times) > 1 or phrase.same_time:
        raise Refusal("a single day takes a single time", phrase.text[: phrase.times[0].place[1]])
    return hours.times_of(phrase, phrase.times)[0]


def _instants(wall: datetime, tz: tzinfo) -> tuple[datetime, ...]:
    instants = reached_at(wall, tz) if 1969 <= wall.year <= LAST_YEAR + 1 else ()
    if not (instants and 1970 <= instants[0].astimezone(UTC).year <= LAST_YEAR):
        raise Refusal(f"the year must be from 1970 to {LAST_YEAR}")
    return instants


def _delayed(phrase: Phrase, now: datetime, tz: tzinfo, calendar: str | None) -> Once:
    """Return the end of a delay. One with months or a time of day goes by the wall clock."""
    phrase.require_only("a delay", "delay", "start", *_TIME_PARTS)
    months = lengths.months_in(phrase.delay)
    rest = timedelta(seconds=lengths.seconds_in(phrase.delay, "a delay", low=0))
    needs_time = phrase.times or phrase.same_time or phrase.daypart or phrase.start
    if not (months or needs_time):
        return Once(now + rest, now, elapsed=True)
    wall = wall_at(now, tz)
    day = day_of(phrase.start, wall.date(), calendar) if phrase.start else wall.date()
    first, last = _month_after(day, months)
    end = datetime.combine(min(first + (day.day - 1) * DAY, last), wall.time()) + rest
    if needs_time:
        if rest % DAY or any(unit in ("s", "m", "min", "h") for _, unit in phrase.delay):
            raise Refusal("only a delay in days, weeks or months can have a time of day")
        meant = _time(phrase, wall)
        if meant.is_next_day:
            raise hours.which_night(phrase, phrase.times[0], meant)
        end = datetime.combine(end, meant.clock)
    return Once(_instants(end, tz)[0], now)


def _month_after(day: date, months: int) -> tuple[date, date]:
    """Return the first and the last day of the month that is `months` later."""
    year, month = divmod(day.year * 12 + day.month - 1 + months, 12)
    first = date(year, month + 1, 1)
    return first, (first + 31 * DAY).replace(day=1) - DAY


def day_of(phrase: Phrase, today: date, calendar: str | None, skips_today: bool = False) -> date:
    """Return the day that the phrase names. `skips_today` moves a bare weekday a week on."""
    if phrase.says_next:
        return _next(phrase, today, calendar)
    _require_one_day(phrase)
    first, last = _bounds(phrase, today)
    is_weekday_only = not (phrase.month_days or phrase.shift)
    first += DAY * (skips_today and is_weekday_only and first == today)
    if phrase.positions:
        day = days_in_month(phrase, calendar).first_from(first)
    else:
        day = next(_matching(phrase, first, last), None)
    if day is None or day > last:
        raise Refusal("there is no such date")
    if phrase.weekdays and not phrase.positions and day.weekday() not in phrase.weekdays:
        raise Refusal(
            f"{day.day} {MONTHS[day.month - 1]} {day.year} is a {WEEKDAYS[day.weekday()]}",
            _on(phrase, day),
        )
    return day


def _matching(phrase: Phrase, first: date, last: date) -> Iterator[date]:
    """Yield the days that have the phrase's date, or if it has none, its weekday."""
    for day in map(date.fromordinal, range(first.toordinal(), last.toordinal() + 1)):
        if phrase.months and day.month not in phrase.months:
            continue
        if number := phrase.month_days and phrase.month_days[0]:
            if number in (day.day, day.day - _month_after(day, 0)[1].day - 1):
                yield day
        elif first == last or day.weekday() in phrase.weekdays:
            yield day


def _require_one_day(phrase: Phrase) -> None:
    unit = phrase.shift[1] if phrase.shift else None
    lists = (phrase.month_days, phrase.months, phrase.positions)
    if max(map(len, lists)) > 1 or (
        not phrase.positions and (len(phrase.weekdays) > 1 or phrase.working)
    ):
        raise Refusal("it names several days, and does not say that it recurs")
    has_month = bool(phrase.months) or unit == "mo"
    if phrase.positions and (phrase.month_days or not has_month):
        raise Refusal("it does not say of which month", phrase.adding("of every month", "每月"))
    has_date = phrase.month_days or phrase.positions
    if not (has_date or unit == "d" or (phrase.weekdays and not has_month and unit != "y")):
        in_week = unit == "w"
        repair = phrase.adding(*(("on Monday", "周一") if in_week else ("on the 1st", "1号")))
        raise Refusal("it does not say on which day", repair)
    if (unit == "y" or phrase.year is not None) and not phrase.months:
        raise Refusal("it does not say in which month", phrase.adding("in January", "1月"))


def _bounds(phrase: Phrase, today: date) -> tuple[date, date]:
    """Return the first and the last day that the phrase can mean."""
    count, unit = phrase.shift or (0, None)
    if phrase.year is not None and unit:
        raise Refusal("it gives both a year and a day counted from today")
    if unit == "d":
        return today + count * DAY, today + count * DAY
    if unit == "w":
        monday = today + (7 * count - today.weekday()) * DAY
        return monday, monday + 6 * DAY
    if unit == "mo":
        return _month_after(today, count)
    if unit == "y" or phrase.year is not None:
        year = today.year + count if phrase.year is None else phrase.year
        if not 1969 <= year <= LAST_YEAR + 1:
            raise Refusal(f"the year must be from 1970 to {LAST_YEAR}")
        if len(phrase.months) == 1:
            return _month_after(date(year, phrase.months[0], 1), 0)
        return date(year, 1, 1), date(year, 12, 31)
    return today, today + _LONGEST_SEARCH


def _next(phrase: Phrase, today: date, calendar: str | None) -> date:
    """Return the day of `next Friday`, unless this week still has one, or of `next working day`."""
    if phrase.said().intersection(DAY_PARTS) - {"says_next"} not in ({"weekdays"}, {"working"}):
        raise Refusal("'next' takes a day of the week and no other date")
    if phrase.weekdays and len(phrase.weekdays) not in (1, 5):
        raise Refusal("it names several days, and does not say that it recurs")
    if len(phrase.weekdays) != 1:
        day = replace(days_in_month(phrase, calendar), unit="day").first_from(today + DAY)
        return day or today + DAY
    day = today + ((phrase.weekdays[0] - today.weekday() - 1) % 7 + 1) * DAY
    # To some a week begins on Sunday, and to others on Monday.
    if day.weekday() > today.weekday() or (today.weekday() == 6 and day.weekday() != 6):
        raise Refusal(
            f"'next {WEEKDAYS[day.weekday()]}' could be this week's or next week's",
            *(_on(phrase, each) for each in (day, day + 7 * DAY)),
        )
    return day


def _on(phrase: Phrase, day: date) -> str:
    """Return a phrase for the same time of day on this day."""
    clock = hours.times_of(phrase, phrase.times)[0].clock if phrase.times else time(9)
    text = f"{WEEKDAYS[day.weekday()]} {day.day} {MONTHS[day.month - 1]} at {clock:%H:%M}"
    return f"{text} {phrase.zone or ''}"


def days_in_month(phrase: Phrase, calendar: str | None) -> Days:
    """Return the days of each month that the phrase names."""
    if phrase.working and phrase.weekdays:
        raise Refusal("it gives both working days and days of the week")
    is_working = phrase.working and bool(calendar)
    weekdays = (0, 1, 2, 3, 4) if phrase.working and not calendar else phrase.weekdays
    days = Days(
        "month",
        months=phrase.months,
        month_days=phrase.month_days,
        calendar=calendar if is_working else None,
        working=is_working,
    )
    if not all(1 <= abs(n) <= (5 if len(weekdays) == 1 else 23) for n in phrase.positions):
        raise Refusal("no month has that many of those days")
    if phrase.positions and len(weekdays) == 1:
        return replace(days, nth_weekdays=tuple((weekdays[0], n) for n in phrase.positions))
    if phrase.positions and weekdays not in ((), (0, 1, 2, 3, 4)):
        raise Refusal("a position in the month takes one day of the week, or weekdays")
    return replace(days, weekdays=weekdays, positions=phrase.positions)
