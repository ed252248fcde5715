"""Time zones, and the instants at which a wall clock shows a given time."""

from datetime import UTC, datetime, time, tzinfo
from functools import cache

from pactive_core.errors import InvalidValue
from pactive_core.model.durations import DAY, MINUTE
from pactive_core.model.text import did_you_mean, tidy


@cache
def zone_named(name: str) -> tzinfo:
    if name == "UTC":
        return UTC
    from zoneinfo import ZoneInfo

    return ZoneInfo(name)


def checked_zone(text: str) -> str:
    """The IANA name of the zone that `text` names, in any case."""
    name = tidy(str(text)).replace(" ", "_")
    try:
        # "localtime" loads too, but it is a link to whatever zone the machine is in today.
        if name[:1].isupper():
            zone_named(name)
            return name
    except (KeyError, ValueError, OSError):
        pass
    from zoneinfo import available_timezones

    known = {zone.lower(): zone for zone in available_timezones() if zone[0].isupper()}
    if name.lower() in known:
        return known[name.lower()]
    cities = [zone for key, zone in known.items() if key.endswith(f"/{name.lower()}")]
    raise InvalidValue(
        f"unknown time zone {text!r}",
        (f"Did you mean {min(cities)!r}?" if cities else did_you_mean(name, known.values()))
        or "Give an IANA name, such as Europe/Berlin or Asia/Shanghai.",
    )


def wall_at(instant: datetime, zone: tzinfo) -> datetime:
    return instant.astimezone(zone).replace(tzinfo=None)


def instants_of(wall: datetime, zone: tzinfo) -> tuple[datetime, ...]:
    """None where daylight saving skips that wall time, two where it repeats it, else one."""
    first = wall.replace(tzinfo=zone, fold=0).astimezone(UTC)
    second = wall.replace(tzinfo=zone, fold=1).astimezone(UTC)
    if first == second:
        return (first,)
    # PEP 495: in a gap the two readings come out in reverse order.
    return (first, second) if first < second else ()


def reached_at(wall: datetime, zone: tzinfo) -> tuple[datetime, ...]:
    """As `instants_of`, but a skipped time is reached right after the gap."""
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
