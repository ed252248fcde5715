"""Parses and formats durations."""

import re
from datetime import timedelta
from functools import lru_cache

from pactive_core.errors import InvalidValue
from pactive_core.model.text.limits import tidy
from pactive_core.model.time.refusals import Refusal

Duration = str | timedelta | float
"""`"1h30m"`, a timedelta, or a number of seconds."""

MINUTE = timedelta(minutes=1)
HOUR = timedelta(hours=1)
DAY = timedelta(days=1)
LONGEST_SECONDS = 100 * 365 * 86400
_LONGEST_BACK_OFF = 6 * 3600

UNITS = {
    spelling: seconds
    for seconds, spellings in {
        1: "s sec secs second seconds",
        60: "m min mins minute minutes",
        3600: "h hr hrs hour hours",
        86400: "d day days",
        604800: "w wk wks week weeks",
    }.items()
    for spelling in spellings.split()
}
_NUMBER = r"[0-9]{1,18}(?:\.[0-9]{1,6})?"
# A unit gives no letter back: "hand" could also be "h" and "and", and each would double the work.
_PART = rf"({_NUMBER}) ?([a-z]++)"
_UNITS_HELP = "Units are s, m, h, d and w, as in 90s, 10m or 1h30m."


def folded(text: str) -> str:
    """Lower the text's case, but for a lone `M`, which many programs read as months."""
    parts = re.split(r"(?<![A-Za-z.])M(?![A-Za-z.])", text) if "M" in text else [text]
    return "M".join(map(str.lower, parts))


def seconds_in(duration: Duration) -> float:
    """Parse a duration into seconds."""
    if isinstance(duration, timedelta):
        return duration.total_seconds()
    if not isinstance(duration, str):
        return duration
    text = folded(tidy(duration))
    if re.match("- ?[0-9]", text):
        raise InvalidValue(f"{text!r} is negative")
    if re.fullmatch(_NUMBER, text):
        raise InvalidValue(f"{text!r} has no unit", _UNITS_HELP)
    if not re.fullmatch(rf"{_PART}(,? ?(and )?{_PART})*", text.lower()):
        raise InvalidValue(f"{text!r} is not a duration", _UNITS_HELP)
    parts = re.findall(_PART, text.lower())
    for _, unit in parts:
        if unit not in UNITS:
            raise InvalidValue(f"{unit!r} is not a unit of time", _UNITS_HELP)
    # Beside hours or seconds, as in 1H30M, it can only be minutes.
    if (count := re.search(rf"({_NUMBER}) ?M", text)) and not any(
        UNITS[unit] in (1, 3600) for _, unit in parts
    ):
        minutes, days = f"{count[1]}m", f"{float(count[1]) * 30:.0f}d"
        raise Refusal(
            f"{count[0]!r} is ambiguous: write {minutes} for minutes, or count months in days,"
            f" as in {days}",
            *(text.replace(count[0], each) for each in (minutes, days)),
        )
    return round(sum(float(number) * UNITS[unit] for number, unit in parts), 6)


@lru_cache
def whole_seconds(duration: Duration, what: str, low: int = 1) -> int:
    """Parse a duration of at least `low` whole seconds. `what` names it in an error."""
    seconds = seconds_in(duration)
    if not seconds >= low:
        raise InvalidValue(f"{what} must be at least {low} s")
    if seconds > LONGEST_SECONDS:
        raise InvalidValue(f"{what} must be under 100 years")
    if seconds != int(seconds):
        raise InvalidValue(f"{what} must be a whole number of seconds")
    return int(seconds)


def back_off(seconds: int, failures: int) -> timedelta:
    """Return a delay that doubles with each failure in a row, up to six hours."""
    doubled = min(seconds << min(failures - 1, 32), _LONGEST_BACK_OFF)
    return timedelta(seconds=max(seconds, doubled))


def typed(seconds: int | None) -> str | None:
    """Format seconds exactly, in the largest unit that divides them: `90m`."""
    if seconds is None:
        return None
    unit = next(unit for unit in "wdhms" if seconds % UNITS[unit] == 0)
    return f"{seconds // UNITS[unit]}{unit}"


def spoken(seconds: float) -> str:
    """Format seconds roughly, for a person to read: `12 min`, `3 h 5 min`."""
    if seconds < 59.5:
        return f"{round(seconds)} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    if not hours:
        return f"{minutes} min"
    if hours < 24:
        return f"{hours} h {minutes} min" if minutes else f"{hours} h"
    days, hours = divmod(round(seconds / 3600), 24)
    return f"{days} d {hours} h" if hours and days < 10 else f"{days} d"
