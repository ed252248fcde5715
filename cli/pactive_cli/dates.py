"""Instants for people: in their zone, with how far off they are."""

from datetime import datetime, timedelta

from pactive_cli import output
from pactive_core.model.durations import spoken
from pactive_core.model.walltime import zone_named
from pactive_core.runtime.pactive import Pactive

_ROOM_FOR_WHOLE_DATES = 120


class Dates:
    def __init__(self, now: datetime, zone: str) -> None:
        self._now = now
        self._zone = zone_named(zone)
        self._brief = (output.terminal_width() or _ROOM_FOR_WHOLE_DATES) < _ROOM_FOR_WHOLE_DATES

    @classmethod
    def of(cls, pactive: Pactive) -> "Dates":
        return cls(pactive.now(), pactive.timezone())

    def show(self, instant: datetime | None) -> str:
        """`2027-01-02 17:12 CST (in 12 min)`."""
        if instant is None:
            return "-"
        local = instant.astimezone(self._zone)
        return f"{local.isoformat(' ')[:16]} {local.tzname()} ({distance(instant - self._now)})"

    def in_list(self, instant: datetime | None) -> str:
        """A narrow terminal gets `17:12 (in 12 min)` for today, and `Jan 4 09:00 (in 2 d)`."""
        if instant is None or not self._brief:
            return self.show(instant)
        local, today = instant.astimezone(self._zone), self._now.astimezone(self._zone).date()
        day = "" if local.date() == today else f"{local:%b} {local.day} "
        return f"{day}{local:%H:%M} ({distance(instant - self._now)})"

    def beside(self, instant: datetime, other: datetime) -> str:
        """One word, without the date if `other`, which is shown whole, has the same."""
        local = instant.astimezone(self._zone)
        same_day = local.date() == other.astimezone(self._zone).date()
        return local.isoformat()[11 if same_day else 0 : 19]

    def exact(self, instant: datetime) -> str:
        local = instant.astimezone(self._zone)
        return f"{local.isoformat(' ')[:19]} {local.tzname()}"


def distance(ahead: timedelta) -> str:
    seconds = ahead.total_seconds()
    if abs(seconds) < 1:
        return "now"
    return f"in {spoken(seconds)}" if seconds > 0 else f"{spoken(-seconds)} ago"
