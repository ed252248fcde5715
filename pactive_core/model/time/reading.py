"""Parses a schedule's text, once, into something that gives its rule at any moment."""

import re
from collections.abc import Callable
from datetime import datetime
from functools import lru_cache, partial

from msgspec import Struct

from pactive_core.model.time.durations import folded
from pactive_core.model.time.recurrence import Interval, Rule
from pactive_core.model.time.refusals import Refusal
from pactive_core.model.time.zones import iana_name, unambiguous_zone


class Reading(Struct, frozen=True):
    """A parsed schedule."""

    rule: Callable[[datetime, str, str | None], Rule]
    """Return the rule, given the time now, the zone and the calendar."""
    zone: str | None = None
    """The zone that the text names."""
    names_start: bool = False
    """Whether the text gives a recurring rule its first day."""
    uses_calendar: bool = False
    """Whether the rule depends on the key `calendar`."""


@lru_cache(maxsize=1024)
def read(text: str) -> Reading:
    """Parse a tidy text: an RRULE, a cron rule, or else a phrase."""
    text = folded(text)
    if "freq=" in text or text.startswith(("rrule", "dtstart")):
        return _rrule(*_without_zone(text))
    if _is_cron(text):
        from pactive_core.model.time.cron import read_cron

        fields, zone = _without_zone(text)
        rule = read_cron(fields)
        return Reading(lambda *_: rule, zone)
    return _phrase(text)


def _is_cron(text: str) -> bool:
    """Say whether the text is meant as a cron rule, though it may be a bad one."""
    fields = text.split()
    has_figures = len(fields) > 3 and not "".join(fields[:3]).strip("0123456789,/-")
    is_macro = text.startswith("@") and text[1:2].isalpha()
    return "*" in text or has_figures or is_macro or text.startswith("cron ")


def _without_zone(text: str) -> tuple[str, str | None]:
    """Split off a zone that follows a cron rule or an RRULE."""
    rest, _, last = text.rpartition(" ")
    if rest and (last[0] == "(" or last == "utc" or re.match("[a-z]{4,}/[a-z]", last)):
        zone = iana_name(last.strip("()").upper() if "/" not in last else last.strip("()").title())
        if zone and zone == unambiguous_zone(zone):
            return rest, zone
    return text, None


def _rrule(text: str, zone: str | None) -> Reading:
    from pactive_core.model.time.rrule_text import RRuleText

    parts = RRuleText(text)
    if zone and parts.zone not in (None, zone):
        raise Refusal("it names two zones", text)
    return Reading(
        lambda now, zone, _: parts.rule(now, zone), zone or parts.zone, bool(parts.start)
    )


def _phrase(text: str) -> Reading:
    from pactive_core.model.time.grammar import once, parts, recurring

    phrase = parts.read(text)
    if not recurring.recurs(phrase):
        return Reading(partial(once.once, phrase), phrase.zone)
    if seconds := recurring.interval_seconds(phrase):
        return Reading(lambda now, *_: Interval(seconds, now), phrase.zone)
    names_days_off = phrase.working or phrase.without_holidays is not None
    uses_calendar = names_days_off and not phrase.calendar
    return Reading(
        partial(recurring.recurring, phrase), phrase.zone, bool(phrase.start), uses_calendar
    )
