"""Time zones: the instants at which a wall clock shows a time, and how people read an instant."""

from contextlib import suppress
from datetime import UTC, datetime, time, timedelta, tzinfo
from functools import cache, lru_cache

from pactive_core.errors import InvalidValue
from pactive_core.model.text.limits import tidy
from pactive_core.model.time.durations import DAY, MINUTE, spoken

_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_WINTER_ALL_YEAR = {"EST": "Etc/GMT+5", "MST": "Etc/GMT+7"}
"""To IANA these are fixed offsets. Most people mean a zone with daylight saving by them."""


@cache
def zone_named(name: str) -> tzinfo:
    if name == "UTC":
        return UTC
    from zoneinfo import ZoneInfo

    return ZoneInfo(name)


def checked_zone(text: str, current: str | None = None) -> str:
    """Return the IANA name of the zone that `text` names. `current` is never ambiguous."""
    name = iana_name(text)
    if name and (name == current or name not in _WINTER_ALL_YEAR):
        return name
    from pactive_core.model.time.zone_hints import question_about

    raise InvalidValue(
        f"{'ambiguous' if name else 'unknown'} time zone {text!r:.80}",
        question_about(tidy(str(text)), known_zones().values()),
    )


def iana_name(text: str) -> str | None:
    """Return the IANA database's spelling of a zone, if it has the zone."""
    name = tidy(str(text)).replace(" ", "_")
    # "localtime" loads too, but it is a link to whatever zone the machine is in today.
    if name[:1].isupper():
        with suppress(KeyError, ValueError, OSError):
            zone_named(name)
            return name
    return known_zones().get(name.lower())


def unambiguous_zone(name: str) -> str:
    """Return a name for the same zone that `checked_zone` accepts."""
    return _WINTER_ALL_YEAR.get(name, name)


@cache
def known_zones() -> dict[str, str]:
    """Return the IANA names, by their lower case."""
    from zoneinfo import available_timezones

    return {zone.lower(): zone for zone in available_timezones() if zone[0].isupper()}


def wall_at(instant: datetime, zone: tzinfo) -> datetime:
    local = instant.astimezone(zone)
    return datetime.combine(local, local.time())


@lru_cache(maxsize=1024)  # A rule's next time is the start of its next search.
def instants_of(wall: datetime, zone: tzinfo) -> tuple[datetime, ...]:
    """Return the instants of a wall time: none if daylight saving skips it, two if repeated."""
    first = wall.replace(tzinfo=zone, fold=0).astimezone(UTC)
    second = wall.replace(tzinfo=zone, fold=1).astimezone(UTC)
    if first == second:
        return (first,)
    # PEP 495: in a gap the two readings come out in reverse order.
    return (first, second) if first < second else ()


def reached_at(wall: datetime, zone: tzinfo) -> tuple[datetime, ...]:
    """Return `instants_of` a wall time, or for a skipped one, the instant right after the gap."""
    while not (instants := instants_of(wall, zone)):
        wall = wall.replace(second=0, microsecond=0) + MINUTE
    return instants


def next_time_of_day(clock: time, after: datetime, zone: tzinfo) -> datetime:
    today = wall_at(after, zone).date()
    return min(
        instant
        for day in (today, today + DAY)
        for instant in reached_at(datetime.combine(day, clock), zone)
        if instant > after
    )


class Dates:
    """Formats instants in one zone, relative to one moment."""

    def __init__(self, now: datetime, zone: str) -> None:
        self._now = now
        self._zone = zone_named(zone)

    def dated(self, instant: datetime | None = None) -> str:
        """Format an instant, or else now, as `Wed 2027-03-03 08:10 UTC`. A model gets this."""
        local = (instant or self._now).astimezone(self._zone)
        return f"{_WEEKDAYS[local.weekday()]} {local.isoformat(' ')[:16]} {local.tzname()}"

    def in_full(self, instant: datetime) -> str:
        """Format an instant as `Wed 2027-03-03 08:10 UTC (in 12 min)`."""
        return f"{self.dated(instant)} ({distance(instant - self._now)})"

    def briefly(self, instant: datetime) -> str:
        """Format an instant as `08:10` today, `Wed 08:10` within a week, or else with its date."""
        local = instant.astimezone(self._zone)
        days = (local.date() - self._now.astimezone(self._zone).date()).days
        day = _WEEKDAYS[local.weekday()] if 0 < days < 7 else local.date().isoformat()
        return f"{day} {local:%H:%M}" if days else f"{local:%H:%M}"

    def show(self, instant: datetime | None) -> str:
        """Format an instant as `2027-01-02 17:12 CST (in 12 min)`."""
        if instant is None:
            return "-"
        local = instant.astimezone(self._zone)
        return f"{local.isoformat(' ')[:16]} {local.tzname()} ({distance(instant - self._now)})"

    def exact(self, instant: datetime) -> str:
        local = instant.astimezone(self._zone)
        return f"{local.isoformat(' ')[:19]} {local.tzname()}"


def distance(ahead: timedelta) -> str:
    seconds = ahead.total_seconds()
    if abs(seconds) < 1:
        return "now"
    return f"in {spoken(seconds)}" if seconds > 0 else f"{spoken(-seconds)} ago"
