"""Reads `--when`, `--until` and `--since` into rules and instants."""

import re
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache

from pactive_core.errors import InvalidValue
from pactive_core.model.text.limits import checked_number, tidy
from pactive_core.model.time.durations import DAY, UNITS, Duration, folded, whole_seconds
from pactive_core.model.time.recurrence import Cron, Interval, Once, Rule
from pactive_core.model.time.zones import next_time_of_day, reached_at, wall_at, zone_named

When = str | datetime | timedelta

FORMS = """Accepted forms:
  once      now | 10m | in 2 hours | 18:30 | tomorrow 9:00 | 2027-07-01T09:00[+08:00]
  interval  every 1h | every 90 minutes
  cron      every day at 9:00 | every mon,thu at 18:30 | 0 9 * * 1-5 | @daily"""

_LONGEST_TEXT = 1000
_LAST_YEAR = 2999
_MACROS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_DAYS = ("sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday")
_DAY_GROUPS = {"day": "sun-sat", "weekday": "mon-fri", "weekend": "sat-sun"}
_CRON_FIELDS = (("minutes", 60), ("hours", 24), ("days", 31), ("months", 12), ("days", 7))
"""What a step counts in each field, and how many of those the field has."""
_STEP = r"(?<=/)[0-9]+"
_TIME = r"(\d{1,2})(?::(\d\d)(?::(\d\d(?:\.\d+)?))?|(?= ?[ap]))(?: ?([ap])\.?m\.?)?"
_DATE = r"(\d{4})-(\d\d?)-(\d\d?)"
_OTHER_DATE = r"\d+([./-])\d+\1\d"


def written(when: When) -> str:
    """Return `when` as it is stored and shown."""
    if isinstance(when, datetime):
        return when.isoformat()
    if isinstance(when, timedelta):
        return f"{round(when.total_seconds())}s"
    if not isinstance(when, str):
        raise InvalidValue(f"{when!r:.80} is no text, datetime or timedelta", FORMS)
    if len(when) > _LONGEST_TEXT:
        raise InvalidValue(f"a time or a rule has at most {_LONGEST_TEXT} characters", FORMS)
    return tidy(when)


def reads_as(when: When, stored: str) -> bool:
    """Say whether `when` is the stored text, apart from case and spacing."""
    return folded(written(when)) == folded(stored)


def restated(stored: str, rule: Rule) -> str:
    """Return a rule's stored text, or if the parser now refuses that, an equivalent."""
    if isinstance(rule, Interval):
        return stored.lower() if "M" in folded(stored) else stored
    if isinstance(rule, Cron) and _with_steps_capped(rule.expression) != rule.expression:
        return _with_steps_capped(rule.expression)
    return stored


def parse_when(when: When, now: datetime, zone: str) -> Rule:
    """Return the rule that `when` means to a person in `zone` at `now`."""
    text = written(when)
    try:
        return _rule(folded(text), now, zone)
    except InvalidValue as error:
        raise InvalidValue(f"cannot use {text!r}: {error.cause}", FORMS) from None


def first_occurrence(rule: Rule, now: datetime, zone: str) -> datetime:
    """Return a new rule's first occurrence. Refuse one that is past or never comes."""
    if isinstance(rule, Once):
        if rule.at < now:
            wall = wall_at(rule.at, zone_named(zone))
            raise InvalidValue(f"{wall:%Y-%m-%d %H:%M:%S} ({zone}) is in the past", FORMS)
        return rule.at
    if first := rule.after(now, zone):
        return first
    raise InvalidValue("that rule never matches a time that exists", FORMS)


def occurrences(
    when: When, start: When | None, count: int, now: datetime, zone: str
) -> list[datetime]:
    """Return the first `count` occurrences of `when`, as if scheduled at `start`."""
    count = checked_number(count, "--count", 1, 10_000)
    if start is not None:
        now = parse_once(start, now, zone, "--from").at
    rule = parse_when(when, now, zone)
    found = [first_occurrence(rule, now, zone)]
    while (
        len(found) < count and found[-1].year < _LAST_YEAR and (due := rule.after(found[-1], zone))
    ):
        found.append(due)
    return found


def parse_once(when: When, now: datetime, zone: str, option: str) -> Once:
    rule = parse_when(when, now, zone)
    if not isinstance(rule, Once):
        raise InvalidValue(f"{option} takes one time, and {written(when)!r} recurs")
    return rule


def parse_since(since: When, now: datetime, zone: str, flag: str = "--since") -> datetime:
    """Parse `--since`: a duration back from now, a date's start, or the last such time of day."""
    text = folded(written(since)).removesuffix(" ago")
    if re.fullmatch(_DATE, text):
        text += " 00:00"
    try:
        once = parse_once(text, now - DAY if re.fullmatch(_TIME, text) else now, zone, flag)
    except InvalidValue as error:
        raise InvalidValue(error.cause, f"{flag} takes 2h, 7d or 2027-07-01T09:00.") from None
    return now - (once.at - now) if once.elapsed else once.at


def _rule(text: str, now: datetime, zone: str) -> Rule:
    if text == "now":
        return _elapsed(0, now)
    if text.startswith("every "):
        return _every(text.removeprefix("every "), now)
    if text.startswith("@"):
        if text not in _MACROS:
            raise InvalidValue(f"the macros are {', '.join(_MACROS)}")
        return cron_rule(_MACROS[text])
    if match := re.fullmatch(rf"(?:at )?{_DATE}(.*)", text):
        return Once(_dated(match, zone), now)
    if match := re.fullmatch(rf"(?:(today|tomorrow) )?(?:at )?({_TIME})", text):
        return Once(_next_wall_time(match[1], _time(match[2]), now, zone), now)
    if "*" in text or re.fullmatch(r"([\d,/-]+ ){3}\S+( \S+)*", text):
        rule = cron_rule(text.lower())
        _require_steps_in_range(rule.expression)
        return rule
    if re.match(r"in |- ?\d|\d", text) and not re.match(_OTHER_DATE, text):
        return _elapsed(text.removeprefix("in "), now)
    raise InvalidValue(_fault_of(text))


def _fault_of(text: str) -> str:
    if re.match(_OTHER_DATE, text):
        return "a date is written year first and with hyphens, as in 2027-07-01T09:00"
    if re.match("today|tomorrow", text):
        return "a day needs a time, as in 'tomorrow 9:00'"
    return "it is none of the accepted forms"


def _elapsed(duration: Duration, now: datetime) -> Once:
    seconds = whole_seconds(duration, "a delay", low=0)
    return Once(now + timedelta(seconds=seconds), now, elapsed=True)


def _time(text: str) -> time:
    match = re.fullmatch(_TIME, text)
    if not match:
        raise InvalidValue(f"{text!r} is not a time of day, such as 9:00 or 6:30pm")
    hour, minute, second = int(match[1]), int(match[2] or 0), float(match[3] or 0)
    if minute > 59 or second >= 60 or hour not in (range(1, 13) if match[4] else range(24)):
        raise InvalidValue(f"there is no time of day {text}")
    if match[4]:
        hour = hour % 12 + (12 if match[4] == "p" else 0)
    return time(hour, minute, *divmod(min(round(second * 1e6), 59_999_999), 1_000_000), None)


def time_of_day(text: str) -> time:
    """Parse a time of day in hours and minutes."""
    clock = _time(tidy(text).lower())
    if clock.second or clock.microsecond:
        raise InvalidValue(f"{text!r} has seconds; give hours and minutes only")
    return clock


def _next_wall_time(day: str | None, clock: time, now: datetime, zone: str) -> datetime:
    tz = zone_named(zone)
    if day is None:
        return next_time_of_day(clock, now, tz)
    today = wall_at(now, tz).date()
    instants = reached_at(datetime.combine(today + DAY * (day == "tomorrow"), clock), tz)
    return instants[0] if instants[0] >= now else instants[-1]


def _dated(match: re.Match[str], zone: str) -> datetime:
    if not match[4]:
        raise InvalidValue("a date needs a time, as in 2027-07-01T09:00")
    rest = re.fullmatch(r"(?:t| at | )(.+?) ?(z|utc|[+-]\d\d(?::?\d\d)?)?", match[4])
    if not rest:
        raise InvalidValue("a date is followed by T or a space, and then a time")
    try:
        wall = datetime.combine(date(*map(int, match.groups()[:3])), _time(rest[1]))
        if offset := rest[2]:
            if int(offset[3:].lstrip(":") or 0) > 59:
                raise ValueError(offset)  # fromisoformat would carry the minutes over.
            suffix = offset if offset[0] in "+-" else "Z"
            instant = datetime.fromisoformat(wall.isoformat() + suffix).astimezone(UTC)
        else:
            instant = reached_at(wall, zone_named(zone))[0]
    except (ValueError, OverflowError):
        raise InvalidValue("there is no such date or offset") from None
    if not 1970 <= instant.year <= _LAST_YEAR:
        raise InvalidValue(f"the year must be from 1970 to {_LAST_YEAR}")
    return instant


def _every(text: str, now: datetime) -> Rule:
    if text in UNITS or not text[0].isalpha():
        return Interval(whole_seconds(UNITS.get(text, text), "an interval"), now)
    if match := re.fullmatch(rf"([a-z][a-z ,&-]*?) (?:at (.+)|({_TIME}))", text):
        days, clock = _weekdays(match[1]), time_of_day(match[2] or match[3])
        return cron_rule(f"{clock.minute} {clock.hour} * * {days}")
    _weekdays(text)
    raise InvalidValue(f"days need a time, as in 'every {text} at 9:00'")


def _weekdays(text: str) -> str:
    """Turn `mon,thu`, `Friday`, `mon-fri` or `weekday` into cron's fifth field."""
    days: set[int] = set()
    for item in re.split(r"(?:[ ,&]|\band\b)+", re.sub(" ?- ?| to ", "-", text)):
        start, _, end = _DAY_GROUPS.get(item.removesuffix("s"), item).partition("-")
        first, last = _weekday(start), _weekday(end or start)
        days.update((first + step) % 7 for step in range((last - first) % 7 + 1))
    return "*" if len(days) == 7 else ",".join(map(str, sorted(days)))


def _weekday(word: str) -> int:
    for number, day in enumerate(_DAYS):
        if len(word) >= 3 and f"{day}s".startswith(word):
            return number
    raise InvalidValue(f"{word!r} is not a day of the week or a unit of time")


def _require_steps_in_range(expression: str) -> None:
    """Refuse a step longer than its field: in cron's minutes, `*/90` would mean hourly."""
    for field, (unit, size) in zip(expression.split(), _CRON_FIELDS, strict=True):
        if (step := max(map(int, re.findall(_STEP, field)), default=0)) > size:
            interval = f"{step * 30}d" if unit == "months" else f"{step}{unit[0]}"
            raise InvalidValue(
                f"that cron field starts anew after {size} {unit}, so it cannot step by {step};"
                f" for an interval, write 'every {interval}'"
            )


def _with_steps_capped(expression: str) -> str:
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
