"""Reads `--when`, `--until` and `--since` into rules and instants."""

from collections.abc import Iterator
from datetime import datetime, time, timedelta
from functools import lru_cache
from itertools import islice

from msgspec.structs import replace

from pactive_core.errors import InvalidValue
from pactive_core.model.text.limits import checked_number, tidy
from pactive_core.model.time.days import LAST_YEAR
from pactive_core.model.time.durations import DAY, folded
from pactive_core.model.time.reading import Reading, read
from pactive_core.model.time.recurrence import Cron, Interval, Once, RRule, Rule
from pactive_core.model.time.refusals import Refusal
from pactive_core.model.time.zones import unambiguous_zone, wall_at, zone_named

When = str | datetime | timedelta

FORMS = """Accepted forms, in English or Chinese:
  once       in 2 hours | 18:30 | friday 5pm | 明天早上九点 | 2027-07-01T09:00[+08:00]
  recurring  every 1h | weekdays at 9am | last day of the month at 6pm | 0 9 * * 1-5"""

_LONGEST_TEXT = 1000
_MOST_REPAIRS = 4


def written(when: When) -> str:
    """Return `when` as it is stored and shown."""
    if isinstance(when, str):
        return _tidied(when)
    if isinstance(when, datetime):
        return when.isoformat()
    if isinstance(when, timedelta):
        return f"{round(when.total_seconds())}s"
    raise InvalidValue(f"{when!r:.80} is no text, datetime or timedelta", FORMS)


@lru_cache(maxsize=1024)  # One definition asks for its text several times.
def _tidied(text: str) -> str:
    if len(text) > _LONGEST_TEXT:
        raise InvalidValue(f"a time or a rule has at most {_LONGEST_TEXT} characters", FORMS)
    return tidy(text)


def reads_as(when: When, stored: str) -> bool:
    """Say whether `when` is the stored text, apart from case and spacing."""
    return folded(written(when)) == folded(stored)


def restated(stored: str, rule: Rule) -> str:
    """Return a rule's stored text, or if the parser now refuses that, an equivalent."""
    if isinstance(rule, Interval):
        return stored.lower() if "M" in folded(stored) else stored
    if isinstance(rule, Cron):
        from pactive_core.model.time.cron import with_steps_capped

        if with_steps_capped(rule.expression) != rule.expression:
            return with_steps_capped(rule.expression)
    return stored


def zone_in(when: When, given: str | None = None) -> str | None:
    """Return the zone that `when` names, else the `given` one. Refuse two that differ."""
    reading = _reading(written(when))
    named = reading.zone if reading else None
    if named and given and named != unambiguous_zone(given):
        raise InvalidValue(
            f"{written(when)!r} is in {named}, but --tz is {given}",
            "Name the zone in --when or in --tz, and not in both.",
        )
    return given or named


def has_other_calendar(stored: str, rule: object, calendar: str | None) -> bool:
    """Say whether a rule depends on the key `calendar`, and was made under another value of it."""
    if (rule.days.calendar if isinstance(rule, RRule) else None) == calendar:
        return False
    return bool(
        isinstance(rule, Cron | RRule) and (found := _reading(stored)) and found.uses_calendar
    )


def is_readable(text: str) -> bool:
    """Say whether the text has the form of a time or a rule, whatever that then comes to."""
    return len(text) <= _LONGEST_TEXT and _reading(tidy(text)) is not None


def _names_start(text: str) -> bool:
    reading = _reading(text)
    return bool(reading and reading.names_start)


def _reading(text: str) -> Reading | None:
    try:
        return read(text)
    except InvalidValue:
        return None


def parse_when(when: When, now: datetime, zone: str, calendar: str | None = None) -> Rule:
    """Return the rule that `when` means at `now`, in the zone that it names, or else in `zone`."""
    text = written(when)
    try:
        return _rule(text, now, zone, calendar)
    except InvalidValue as error:
        nearest = list(islice(_repaired(error, now, zone, calendar, _MOST_REPAIRS), 3))
        offer = " or ".join(map(repr, dict.fromkeys(nearest or [_example_like(text)])))
        raise InvalidValue(f"cannot use {text!r}: {error.cause}", f"Try {offer}. {FORMS}") from None


def _rule(text: str, now: datetime, zone: str, calendar: str | None) -> Rule:
    reading = read(text)
    return reading.rule(now, reading.zone or zone, calendar)


def _repaired(
    error: InvalidValue, now: datetime, zone: str, calendar: str | None, steps: int
) -> Iterator[str]:
    """Yield the refusal's repairs that work, mending each further if it has another fault."""
    for repair in error.repairs[:3] if isinstance(error, Refusal) and steps else ():
        text = tidy(repair).strip(" ,")[:_LONGEST_TEXT]
        try:
            first_occurrence(_rule(text, now, zone, calendar), now, zone_in(text) or zone)
        except InvalidValue as further:
            yield from islice(_repaired(further, now, zone, calendar, steps - 1), 1)
        else:
            yield text


def _example_like(text: str) -> str:
    recurs = any(sign in text.lower() for sign in ("every", "each", "ly", "*", "freq", "每"))
    if not any("一" <= sign <= "鿿" for sign in text):
        return "every day at 9:00" if recurs else "tomorrow at 9:00"
    return "每天9点" if recurs else "明天9点"


def continuing(rule: Rule, when: When, old: Rule, old_when: str, now: datetime) -> Rule:
    """Return a task's new rule, in step with its old one. An equal one is the very same object."""
    if isinstance(rule, Interval):
        return old if isinstance(old, Interval) and rule.seconds == old.seconds else rule
    if isinstance(rule, RRule) and isinstance(old, RRule) and (start := old.days.start):
        # `every other Friday` keeps its Fridays, unless it is given a first day or loses one.
        loses_start = start > now.date() and _names_start(old_when)
        keeps = reads_as(when, old_when) or not (_names_start(written(when)) or loses_start)
        days = replace(rule.days, start=start)
        if keeps and replace(days, calendar=old.days.calendar) == old.days:
            rule = replace(rule, days=days)
    return old if rule == old and not isinstance(rule, Once) else rule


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


def occurrences(rule: Rule, count: int, now: datetime, zone: str) -> list[datetime]:
    """Return the first `count` occurrences of a rule that is new at `now`."""
    count = checked_number(count, "--count", 1, 10_000)
    found = [first_occurrence(rule, now, zone)]
    while (
        len(found) < count and found[-1].year < LAST_YEAR and (due := rule.after(found[-1], zone))
    ):
        found.append(due)
    return found


def parse_once(
    when: When, now: datetime, zone: str, option: str, calendar: str | None = None
) -> Once:
    rule = parse_when(when, now, zone, calendar)
    if not isinstance(rule, Once):
        raise InvalidValue(f"{option} takes one time, and {written(when)!r} recurs")
    return rule


def parse_since(since: When, now: datetime, zone: str, flag: str = "--since") -> datetime:
    """Parse `--since`: a duration back from now, a day's start, or the last such time of day."""
    from pactive_core.model.time.grammar import parts

    text = folded(written(since)).removesuffix(" ago")
    try:
        phrase = parts.read(text)
        is_dated = phrase.year is not None or (phrase.shift and phrase.shift[1] == "d")
        if is_dated and not phrase.times:
            text += " 00:00"
        is_time_only = phrase.said() <= {"times", "daypart", "zone", "offset"}
        once = parse_once(text, now - DAY if is_time_only else now, zone, flag)
        if not (once.elapsed or is_dated or is_time_only):
            raise InvalidValue("it would be read as a time to come")
    except InvalidValue as error:
        cause = error.cause if repr(text) in error.cause else f"cannot use {text!r}: {error.cause}"
        raise InvalidValue(cause, f"{flag} takes 2h, 7d or 2027-07-01T09:00.") from None
    return now - (once.at - now) if once.elapsed else once.at


def time_of_day(text: str) -> time:
    """Parse a time of day in hours and minutes."""
    from pactive_core.model.time.grammar import hours, parts

    try:
        phrase = parts.read(tidy(text).lower())
    except Refusal:
        phrase = None
    if not phrase or phrase.said() != {"times"} or len(phrase.times) > 1:
        raise InvalidValue(f"{text!r} is not a time of day, such as 9:00 or 6:30pm")
    clock = hours.times_of(phrase, phrase.times)[0].clock
    if clock.second or clock.microsecond:
        raise InvalidValue(f"{text!r} has seconds; give hours and minutes only")
    return clock
