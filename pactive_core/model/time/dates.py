"""Formats instants for people: in their zone, with how far off each is."""

from datetime import datetime, timedelta

from pactive_core.model.time.durations import spoken
from pactive_core.model.time.zones import zone_named


class Dates:
    """Formats instants in one zone, relative to one moment."""

    def __init__(self, now: datetime, zone: str) -> None:
        self._now = now
        self._zone = zone_named(zone)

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
