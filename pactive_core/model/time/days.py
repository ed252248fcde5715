"""The days of a rule that cron cannot say, as RFC 5545 and a country's calendar define them."""

from bisect import bisect_left
from datetime import date, datetime
from functools import lru_cache, partial
from itertools import groupby
from typing import Literal

from pactive_core.model.records import Record

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July"),
    *("August", "September", "October", "November", "December"),
)
LAST_YEAR = 2999
_YEARS_SEARCHED = 50


class Days(Record, frozen=True):
    """The days that pass every filter that is given. Monday is 0, and a list's last is -1."""

    unit: Literal["day", "week", "month", "year"]
    every: int = 1
    start: date | None = None
    """No day comes before it, and `every` counts units from it."""
    months: tuple[int, ...] = ()
    month_days: tuple[int, ...] = ()
    weekdays: tuple[int, ...] = ()
    nth_weekdays: tuple[tuple[int, int], ...] = ()
    """Weekdays, each with its position in the month. They pass as well as `weekdays`."""
    year_days: tuple[int, ...] = ()
    week_numbers: tuple[int, ...] = ()
    week_start: int = 0
    calendar: str | None = None
    """The country whose holidays are left out."""
    working: bool = False
    """Whether only its working days pass, which include make-up days."""
    positions: tuple[int, ...] = ()
    """Which to keep of the days that are left in each unit."""

    def __post_init__(self) -> None:
        signed = (
            (self.month_days, 31),
            (self.year_days, 366),
            (self.week_numbers, 53),
            (self.positions, 366),
            (
                [n for _, n in self.nth_weekdays],
                53 if self.unit == "year" and not self.months else 5,
            ),
        )
        weekdays = (*self.weekdays, *(day for day, _ in self.nth_weekdays), self.week_start)
        if not (
            1 <= self.every < 1000
            and all(1 <= month <= 12 for month in self.months)
            and all(0 <= day <= 6 for day in weekdays)
            and all(1 <= abs(n) <= most for numbers, most in signed for n in numbers)
        ):
            raise ValueError("one of its numbers is out of range")

    def first_from(self, day: date) -> date | None:
        """Return the first of the days that is not before `day`, if the next 50 years have one."""
        day = max(day, self.start or day)
        for year in range(day.year, min(day.year + _YEARS_SEARCHED, date.max.year - 1)):
            days = _days_in(self, year)
            if (index := bisect_left(days, day)) < len(days):
                return days[index]
        return None

    def unit_of(self, day: date) -> int:
        """Return the number of the day, week, month or year that a day is in."""
        if self.unit == "day":
            return day.toordinal()
        if self.unit == "week":
            return (day.toordinal() - 1 - self.week_start) // 7
        return day.year if self.unit == "year" else day.year * 12 + day.month


@lru_cache(maxsize=4096)
def _days_in(days: Days, year: int) -> tuple[date, ...]:
    """Return a year's days. Each year is worked out alone, so a rule's age costs nothing."""
    has_whole_weeks = days.unit == "week" and days.positions  # A week may lie in two years.
    years = range(year - 1, year + 2) if has_whole_weeks else (year,)
    found = [day for each in years for day in _matches(days, each)]
    if days.every > 1:
        first = days.unit_of(days.start or date.min)
        found = [day for day in found if (days.unit_of(day) - first) % days.every == 0]
    if days.positions:
        units, wanted = (
            [list(unit) for _, unit in groupby(found, days.unit_of)],
            set(days.positions),
        )
        found = [
            day
            for unit in units
            for index, day in enumerate(unit)
            if index + 1 in wanted or index - len(unit) in wanted
        ]
    return tuple(day for day in found if day.year == year)


def _matches(days: Days, year: int) -> list[date]:
    from dateutil.rrule import YEARLY, rrule, weekday

    # dateutil searches up to the year 9999 for a match. This interval ends that after one year.
    in_year = partial(
        rrule,
        YEARLY,
        datetime(year, 1, 1),
        interval=date.max.year,
        wkst=days.week_start,
        bymonth=days.months or (range(1, 13) if days.unit == "month" else None),
        bymonthday=days.month_days or None,
        byyearday=days.year_days or None,
        byweekno=days.week_numbers or None,
    )
    # Given both kinds of weekday at once, it would want a day to be of both.
    kinds = list(map(weekday, days.weekdays)), [weekday(day, n) for day, n in days.nth_weekdays]
    wanted = [kind for kind in kinds if kind] or [list(map(weekday, range(7)))]
    found = sorted({each.date() for kind in wanted for each in in_year(byweekday=kind)})
    if not days.calendar:
        return found
    from pactive_core.model.time.calendars import days_off

    off = days_off(days.calendar, year, days.working)
    return [day for day in found if day not in off]
