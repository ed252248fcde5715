"""Reads cron rules, and writes a rule as one where cron can say it."""

import re
from collections.abc import Iterable
from datetime import datetime
from functools import lru_cache

from pactive_core.errors import InvalidValue
from pactive_core.model.time.days import WEEKDAYS, Days
from pactive_core.model.time.recurrence import ClockRule, Cron, RRule
from pactive_core.model.time.refusals import Refusal

_MACROS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_CRON_FIELDS = (("minutes", 60), ("hours", 24), ("days", 31), ("months", 12), ("days", 7))
"""What a step counts in each field, and how many of those the field has."""
_STEP = r"(?<=/)[0-9]+"


def read_cron(text: str) -> Cron:
    """Parse five cron fields or a macro, as a person typed them."""
    if text.startswith("@") and text not in _MACROS:
        raise InvalidValue(f"the macros are {', '.join(_MACROS)}")
    rule = cron_rule(_MACROS.get(text) or text.removeprefix("cron ").lower())
    _require_steps_in_range(rule.expression)
    return rule


def simplest_rule(rule: RRule) -> ClockRule:
    """Return the cron rule with the same occurrences, if there is one."""
    times, days = _time_fields(rule), _day_fields(rule.days)
    return cron_rule(f"{times} {days}") if times and days else rule


def _time_fields(rule: RRule) -> str | None:
    hours, minutes = (
        sorted(set(each)) for each in zip(*(divmod(m, 60) for m in rule.minutes), strict=True)
    )
    if len(hours) * len(minutes) != len(rule.minutes):
        return None
    if rule.fixed_time:
        return f"{_listed(minutes)} {_listed(hours)}"
    starred = _starred(minutes, 60), _starred(hours, 24)
    return (
        f"{starred[0] or _listed(minutes)} {starred[1] or _listed(hours)}" if any(starred) else None
    )


def _starred(values: list[int], size: int) -> str | None:
    step = values[1] if values[1:] else size
    return None if values != list(range(0, size, step)) else f"*/{step}" if step > 1 else "*"


def _day_fields(days: Days) -> str | None:
    weekdays = [
        *sorted(str((day + 1) % 7) for day in days.weekdays),
        *(f"{(day + 1) % 7}{f'#{n}' if n > 0 else 'l'}" for day, n in days.nth_weekdays),
    ]
    if (
        days.every > 1
        or any((days.start, days.calendar, days.positions, days.year_days, days.week_numbers))
        or (days.month_days and weekdays)  # Cron would match either.
        or min((*days.month_days, *(n for _, n in days.nth_weekdays), 0)) < -1
        or (days.nth_weekdays and days.unit == "year" and not days.months)
        or any(n > 5 for _, n in days.nth_weekdays)
    ):
        return None
    month_days = ("l" if day == -1 else day for day in days.month_days)
    return f"{_listed(month_days)} {_listed(days.months)} {_listed(weekdays)}"


def _listed(values: Iterable[object]) -> str:
    return ",".join(map(str, values)) or "*"


def _weekday(word: str) -> int:
    for number, day in enumerate(WEEKDAYS, 1):
        if f"{day.lower()}s".startswith(word):
            return number % 7
    raise InvalidValue(f"{word!r} is not a day of the week")


def _require_steps_in_range(expression: str) -> None:
    """Refuse a step longer than its field: in cron's minutes, `*/90` would mean hourly."""
    for field, (unit, size) in zip(expression.split(), _CRON_FIELDS, strict=True):
        if (step := max(map(int, re.findall(_STEP, field)), default=0)) > size:
            interval = f"{step * 30}d" if unit == "months" else f"{step}{unit[0]}"
            raise Refusal(
                f"that cron field starts anew after {size} {unit}, so it cannot step by {step};"
                f" for an interval, write 'every {interval}'",
                f"every {interval}",
            )


def with_steps_capped(expression: str) -> str:
    def capped(field: str, size: int) -> str:
        return re.sub(_STEP, lambda step: str(size) if int(step[0]) > size else step[0], field)

    return " ".join(map(capped, expression.split(), (size for _, size in _CRON_FIELDS)))


@lru_cache(maxsize=1024)
def cron_rule(text: str) -> Cron:
    """Parse five lower-case cron fields. Steps may have any size, as in a stored rule."""
    from cronsim import CronSim, CronSimError

    fields = text.split()
    if len(fields) != 5:
        raise InvalidValue(
            f"a cron rule has five fields (minute hour day month weekday), not {len(fields)}"
        )
    fields[4] = re.sub("[a-z]{3,}", lambda name: str(_weekday(name[0])), fields[4])
    fields[4] = re.sub(r"(?<=[1-6]-)0\b", "7", fields[4])  # Sunday also ends a range.
    start = datetime(2000, 1, 1)
    try:
        # Each half on its own, so that a bad field is told from a date that never comes.
        minutes = CronSim(" ".join([*fields[:3], "*", fields[4]]), start).minutes
        CronSim(f"* * * {fields[3]} *", start)
    except CronSimError as error:
        raise InvalidValue(f"{str(error).lower()} field in the cron rule") from None
    try:
        next(CronSim(" ".join(fields), start))
    except (CronSimError, StopIteration):
        raise InvalidValue("the rule never matches, since no such date exists") from None
    return Cron(" ".join(fields), per_hour=len(minutes))
