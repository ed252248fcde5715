"""The shorter forms of a date that lists and terminals need."""

from datetime import datetime

from pactive_cli import output
from pactive_core.model.time import dates
from pactive_core.model.time.dates import distance
from pactive_core.pactive import Pactive

_ROOM_FOR_WHOLE_DATES = 120


class Dates(dates.Dates):
    def __init__(self, now: datetime, zone: str) -> None:
        super().__init__(now, zone)
        self._brief = (output.terminal_width() or _ROOM_FOR_WHOLE_DATES) < _ROOM_FOR_WHOLE_DATES
        self._listed: dict[datetime | None, str] = {}

    @classmethod
    def of(cls, pactive: Pactive) -> "Dates":
        return cls(pactive.now(), pactive.timezone())

    def in_list(self, instant: datetime | None) -> str:
        """A narrow terminal gets `17:12 (in 12 min)` for today, and `Jan 4 09:00 (in 2 d)`."""
        if instant not in self._listed:  # Tasks with one rule fall due together.
            self._listed[instant] = self._for_a_list(instant)
        return self._listed[instant]

    def _for_a_list(self, instant: datetime | None) -> str:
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
