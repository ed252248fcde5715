"""The shorter forms of a date that lists and terminals need."""

from datetime import datetime
from functools import cache

from pactive_cli import output
from pactive_cli.options import library
from pactive_core.model.time import zones
from pactive_core.model.time.zones import distance

_WIDTH_FOR_WHOLE_DATES = 120


class Dates(zones.Dates):
    """Formats instants to suit the terminal's width."""

    def __init__(self, now: datetime, zone: str) -> None:
        super().__init__(now, zone)
        width = output.terminal_width()
        self._is_narrow = width is not None and width < _WIDTH_FOR_WHOLE_DATES
        self._listed: dict[object, str] = {}

    def in_list(self, instant: datetime | None) -> str:
        """Format an instant for a table: `17:12 (in 12 min)` if the terminal is narrow."""
        if instant is None:
            return self.show(instant)
        # Formatting is most of a long listing, and only a near instant is shown to the second.
        ahead = (instant - self._now).total_seconds()
        key = (instant.minute, ahead // 30) if abs(ahead) > 60 else instant
        if key not in self._listed:
            self._listed[key] = self._briefly(instant) if self._is_narrow else self.show(instant)
        return self._listed[key]

    def _briefly(self, instant: datetime) -> str:
        local, today = instant.astimezone(self._zone), self._now.astimezone(self._zone).date()
        day = "" if local.date() == today else f"{local:%b} {local.day} "
        return f"{day}{local:%H:%M} ({distance(instant - self._now)})"

    def beside(self, instant: datetime, other: datetime) -> str:
        """Format an instant as one word, without its date if `other` has the same."""
        local = instant.astimezone(self._zone)
        same_day = local.date() == other.astimezone(self._zone).date()
        return local.isoformat()[11 if same_day else 0 : 19]


@cache
def dates() -> Dates:
    """Return the formatter for the state root's time zone, relative to its first use."""
    return Dates(library().now(), library().timezone())
