"""Reads and writes RFC 5545 recurrence rules: `RRULE:FREQ=WEEKLY;BYDAY=FR;BYHOUR=16`."""

import re
from datetime import datetime

from msgspec.structs import replace

from pactive_core.model.time.cron import simplest_rule
from pactive_core.model.time.days import LAST_YEAR, Days
from pactive_core.model.time.durations import whole_seconds
from pactive_core.model.time.recurrence import Interval, RRule, Rule
from pactive_core.model.time.refusals import Refusal
from pactive_core.model.time.zones import checked_zone, wall_at, zone_named

_WEEKDAYS = ("MO", "TU", "WE", "TH", "FR", "SA", "SU")
_UNITS = {"DAILY": "day", "WEEKLY": "week", "MONTHLY": "month", "YEARLY": "year"}
_SECONDS = {"SECONDLY": 1, "MINUTELY": 60, "HOURLY": 3600}
_LISTS = {
    "BYMONTH": "months",
    "BYMONTHDAY": "month_days",
    "BYYEARDAY": "year_days",
    "BYWEEKNO": "week_numbers",
    "BYSETPOS": "positions",
}
_KEYS = (*_LISTS, "FREQ", "INTERVAL", "BYDAY", "WKST", "BYHOUR", "BYMINUTE", "BYSECOND")
_START = r"DTSTART(?:;TZID=([^:; ]+))?:(\d{8}T\d{6})(Z?)(?:[ ;]|\\N)*"


class RRuleText:
    """A recurrence rule's parts, with its `DTSTART` if it has one."""

    def __init__(self, text: str) -> None:
        self._text = text = text.upper()
        self.start: datetime | None = None
        self.zone: str | None = None
        if match := re.search(_START, text, re.ASCII):
            self.start = _wall(match[2])
            self.zone = "UTC" if match[3] else match[1] and checked_zone(match[1].lower())
            text = text.replace(match[0], "", 1)
        self._parts: dict[str, str] = {}
        for part in filter(None, text.replace(" ", "").removeprefix("RRULE:").split(";")):
            key, _, value = part.partition("=")
            if key in ("COUNT", "UNTIL"):
                rest = self._text.replace(f";{part}", "")
                raise Refusal("a task's end is given with --until or --times", rest)
            if key not in _KEYS or key in self._parts:
                raise Refusal(f"{part!r} is no part of an RRULE, or is given twice")
            self._parts[key] = value
        if self._parts.get("FREQ") not in (*_UNITS, *_SECONDS):
            raise Refusal(f"FREQ must be one of {', '.join((*_SECONDS, *_UNITS))}")

    def rule(self, now: datetime, zone: str) -> Rule:
        """Return the rule. With no `DTSTART`, its `INTERVAL` counts from now."""
        frequency, (every, *more) = self._parts["FREQ"], self._numbers("INTERVAL") or (1,)
        if more or every < 1:
            raise Refusal("INTERVAL must be one number above 0")
        step = _SECONDS.get(frequency, 0) * every
        if step and not self.start and self._parts.keys() <= {"FREQ", "INTERVAL"}:
            return Interval(whole_seconds(step, "an interval"), now)
        minutes, today = self._minutes(step), wall_at(now, zone_named(zone)).date()
        start = self.start.date() if self.start else today
        every = 1 if step else every
        try:
            days = self._days(_UNITS.get(frequency, "day"))
            days = replace(days, every=every, start=start if every > 1 or start > today else None)
            days.__post_init__()
        except ValueError as error:
            raise Refusal(str(error)) from None
        if days.positions and (step or len(minutes) > 1):
            raise Refusal("BYSETPOS is taken only with one time of day")
        if self.start and start >= today and minutes[0] < self.start.hour * 60 + self.start.minute:
            raise Refusal("DTSTART must not come after the day's first time")
        is_all_day = len({minute // 60 for minute in minutes}) == 24
        return simplest_rule(RRule(days, minutes, fixed_time=not is_all_day))

    def _minutes(self, step: int) -> tuple[int, ...]:
        start, frequency = self.start or datetime.min, self._parts["FREQ"]
        if any(self._numbers("BYSECOND") or (start.second,)) or frequency == "SECONDLY":
            raise Refusal("it has seconds; give hours and minutes only")
        if not (step or self.start or "BYHOUR" in self._parts):
            raise Refusal("no time of day is given", f"{self._text.rstrip(';')};BYHOUR=9")
        if step and 86400 % step:
            raise Refusal("with other parts, its INTERVAL must divide a day")
        hours = self._numbers("BYHOUR") or (range(24) if step else (start.hour,))
        by_minute = frequency == "MINUTELY"
        minutes = self._numbers("BYMINUTE") or (range(60) if by_minute else (start.minute,))
        if not (set(hours) <= set(range(24)) and set(minutes) <= set(range(60))):
            raise Refusal("BYHOUR or BYMINUTE is out of range")
        size = _SECONDS.get(frequency, 60) // 60
        first, every = (start.hour * 60 + start.minute) // size, step // 60 // size or 1
        times = (hour * 60 + minute for hour in hours for minute in minutes)
        if not (found := tuple(time for time in times if (time // size - first) % every == 0)):
            raise Refusal("the rule never matches")
        return found

    def _days(self, unit: str) -> Days:
        fields: dict[str, object] = {field: self._numbers(key) for key, field in _LISTS.items()}
        named = sorted(set(map(_weekday, self._values("BYDAY"))))
        fields["weekdays"] = tuple(day for day, n in named if not n)
        fields["nth_weekdays"] = nth = tuple((day, n) for day, n in named if n)
        if nth and unit in ("day", "week"):
            raise Refusal("a numbered BYDAY needs FREQ=MONTHLY or FREQ=YEARLY")
        if unit != "day" and self._parts.keys().isdisjoint(
            ("BYDAY", "BYMONTHDAY", "BYYEARDAY", "BYWEEKNO")
        ):
            fields |= self._day_of_start(unit)
        week_start = _weekday(self._parts.get("WKST", "MO"))[0]
        return Days(unit, week_start=week_start, **fields)  # type: ignore[arg-type]

    def _day_of_start(self, unit: str) -> dict[str, object]:
        """Return the day that RFC 5545 takes from `DTSTART`, for a rule that names none."""
        if not self.start:
            part = "BYDAY=MO" if unit == "week" else "BYMONTHDAY=1"
            raise Refusal("it does not say on which day", f"{self._text.rstrip(';')};{part}")
        if unit == "week":
            return {"weekdays": (self.start.weekday(),)}
        months = self._numbers("BYMONTH") or ((self.start.month,) if unit == "year" else ())
        return {"month_days": (self.start.day,), "months": months}

    def _values(self, key: str) -> list[str]:
        return self._parts[key].split(",") if key in self._parts else []

    def _numbers(self, key: str) -> tuple[int, ...]:
        if not all(re.fullmatch("[-+]?[0-9]{1,9}", value) for value in self._values(key)):
            raise Refusal(f"{key} takes whole numbers")
        return tuple(sorted(set(map(int, self._values(key)))))


def _weekday(text: str) -> tuple[int, int]:
    if text[-2:] not in _WEEKDAYS or not re.fullmatch("([-+]?[1-9][0-9]?)?", text[:-2]):
        raise Refusal(f"{text!r} is not a day of the week, such as FR or -1FR")
    return _WEEKDAYS.index(text[-2:]), int(text[:-2] or 0)


def _wall(text: str) -> datetime:
    try:
        wall = datetime.fromisoformat(text)
    except ValueError:
        raise Refusal("there is no such date") from None
    if not 1970 <= wall.year <= LAST_YEAR:
        raise Refusal(f"the year must be from 1970 to {LAST_YEAR}")
    return wall


def as_text(rule: RRule) -> str:
    """Write a rule that was read from such a text."""
    days = rule.days
    weekdays = [*((day, "") for day in days.weekdays), *days.nth_weekdays]
    parts = {
        "FREQ": [key for key, unit in _UNITS.items() if unit == days.unit],
        "INTERVAL": [days.every] if days.every > 1 else [],
        **{key: getattr(days, field) for key, field in _LISTS.items()},
        "BYDAY": [f"{n}{_WEEKDAYS[day]}" for day, n in weekdays],
        "WKST": [_WEEKDAYS[days.week_start]] if days.week_start else [],
        "BYHOUR": sorted({minute // 60 for minute in rule.minutes}),
        "BYMINUTE": sorted({minute % 60 for minute in rule.minutes}),
    }
    text = ";".join(
        f"{key}={','.join(map(str, values))}" for key, values in parts.items() if values
    )
    return f"DTSTART:{days.start:%Y%m%d}T000000 RRULE:{text}" if days.start else f"RRULE:{text}"
