"""`Pactive.preview`: what a schedule would mean, with nothing stored."""

from datetime import datetime

from pactive_core.model.config import CALENDAR, TIMEZONE
from pactive_core.model.lookup import find_assistant
from pactive_core.model.records import View
from pactive_core.model.time.describe import describe
from pactive_core.model.time.when import When, occurrences, parse_once, parse_when, zone_in
from pactive_core.model.time.zones import checked_zone
from pactive_core.runtime.context import Context


class Preview(View, frozen=True):
    """A schedule in words, with its zone and its first occurrences."""

    understood: str
    timezone: str
    occurrences: tuple[datetime, ...]


def preview(
    context: Context, when: When, start: When | None, count: int, tz: str | None, ref: str | None
) -> Preview:
    with context.store.read() as (state, now):
        own = context.actor_in(state).assistant or context.usual_assistant
        assistant = find_assistant(state, context.assistant_id(state, ref) if ref else own)
        zone, calendar = TIMEZONE.of(state, assistant), CALENDAR.of(state, assistant)
    zone = zone_in(when, None if tz is None else checked_zone(tz)) or zone
    if start is not None:
        now = parse_once(start, now, zone, "--from").at
    rule = parse_when(when, now, zone, calendar)
    return Preview(describe(rule, zone), zone, tuple(occurrences(rule, count, now, zone)))
