"""The parts of a phrase, as they were said."""

from typing import Any

from msgspec import Struct

from pactive_core.model.time.refusals import Refusal

Length = tuple[tuple[float, str], ...]
"""Counts with their units: `s`, `m`, `h`, `d`, `w`, `mo`, `q` (a quarter of a year) and `y`."""


class Clock(Struct, frozen=True):
    """A time of day as it was said, which may be on the 12-hour clock."""

    hour: int
    minute: int = 0
    second: float = 0
    marks: tuple[str, ...] = ()
    """The words beside it that say which half of the day is meant, such as `pm` or `evening`."""
    leads: bool = False
    """Whether its last mark came before it, and so holds for later times too."""
    has_minutes: bool = False
    """Whether it is written as a digital clock shows it, as `5:40` is and `5点40` is not."""
    is_padded: bool = False
    place: tuple[int, int] = (0, 0)


class Phrase(Struct):
    """What a phrase says. Each part is said at most once."""

    text: str
    recurs: bool = False
    count: int | None = None
    """How often in each period, as in `twice a day`."""
    every: Length = ()
    """A period of a day or more."""
    step: Length = ()
    """A period in hours, minutes or seconds."""
    needs_time: bool = False
    """Whether the period is one of the calendar, as `daily` is, and cannot be an interval."""
    within: str | None = None
    """The unit in `of the month`."""
    delay: Length = ()
    shift: tuple[int, str] | None = None
    """Which day, week, month or year, counted from this one."""
    says_next: bool = False
    weekdays: tuple[int, ...] = ()
    working: bool = False
    positions: tuple[int, ...] = ()
    """Which of a month's weekdays or working days. The last is -1."""
    month_days: tuple[int, ...] = ()
    months: tuple[int, ...] = ()
    year: int | None = None
    except_weekdays: tuple[int, ...] = ()
    without_holidays: str | None = None
    """The text without its exceptions, if holidays are among them."""
    times: tuple[Clock, ...] = ()
    span: tuple[Clock, ...] = ()
    minute: int | None = None
    """The minute of each hour."""
    same_time: bool = False
    daypart: str | None = None
    start: "Phrase | None" = None
    zone: str | None = None
    offset: int | None = None
    """Minutes ahead of UTC."""
    calendar: str | None = None

    def put(self, part: str, value: Any) -> bool:
        """Store a part, and return True."""
        old = getattr(self, part)
        if not (old is None or old is False or old == () or old == value):
            what = _NAMES.get(part, "the same thing")
            raise Refusal(f"it gives {what} in two places, and a task has one schedule")
        setattr(self, part, value)
        return True

    def said(self) -> set[str]:
        """Return the names of the parts that were said."""
        return {
            part
            for part in self.__struct_fields__[1:]
            if not ((value := getattr(self, part)) is None or value is False or value == ())
        }

    def require_only(self, what: str, *parts: str) -> None:
        """Refuse any part but these, since it would be skipped in silence."""
        if extra := self.said() - {"zone", *parts}:
            name = _NAMES[min(extra, key=list(_NAMES).index)]
            raise Refusal(f"{what} cannot have {name}")

    def adding(self, english: str, chinese: str) -> str:
        """Return the text with more words, in its own language."""
        return f"{self.text} {english if self.text.isascii() else chinese}"


_NAMES = {
    "delay": "a delay",
    "shift": "a day counted from today",
    "says_next": "'next'",
    "every": "a period",
    "step": "a period",
    "within": "a period",
    "span": "a span of hours",
    "times": "a time of day",
    "same_time": "a time of day",
    "minute": "a minute of the hour",
    "daypart": "a part of the day",
    "positions": "a position in the month",
    "weekdays": "days of the week",
    "working": "working days",
    "month_days": "a day of the month",
    "months": "a month",
    "year": "a year",
    "except_weekdays": "exceptions",
    "without_holidays": "exceptions",
    "start": "a first day",
    "count": "a number of times",
    "offset": "an offset from UTC",
    "calendar": "a calendar",
    "zone": "a zone",
    "recurs": "a period",
    "needs_time": "a period",
}
