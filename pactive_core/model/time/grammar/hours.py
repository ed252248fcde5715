"""Decides which hour of the day a time means, and refuses one that could mean two."""

from collections.abc import Sequence
from datetime import time

from msgspec import Struct

from pactive_core.model.time.grammar.phrase import Clock, Phrase
from pactive_core.model.time.refusals import Refusal

_HOURS = {
    "am": range(12),
    "pm": range(12, 24),
    "dawn": range(8),
    "morning": range(12),
    "noon": range(11, 15),
    "afternoon": range(12, 20),
    "evening": range(17, 28),
    "night": range(19, 29),
    "midnight": range(23, 27),
}
"""The hours that each word can mean. Those from 24 belong to the next day."""


class TimeOfDay(Struct, frozen=True):
    clock: time
    is_next_day: bool = False
    """Whether it is in the night after the day that is named."""
    is_either_day: bool = False
    """Whether it could as well be in the night before, as `midnight` could."""

    @property
    def minutes(self) -> int:
        return self.clock.hour * 60 + self.clock.minute


def times_of(phrase: Phrase, clocks: Sequence[Clock]) -> list[TimeOfDay]:
    """Return what a list of times, or the ends of a span, mean."""
    found: list[TimeOfDay] = []
    carried: tuple[str, ...] = ()
    for index, clock in enumerate(clocks):
        marks = clock.marks or (carried if 1 <= clock.hour <= 12 else ())
        carried = clock.marks[-1:] if clock.leads else carried
        marks += (phrase.daypart,) if phrase.daypart else ()
        found.append(_time_of(phrase, clock, marks))
        if not (clock.marks or clock.is_padded or not 1 <= clock.hour <= 12):
            is_early = not marks and clock.hour <= 6 and not clock.has_minutes
            if is_early or _reads_either_way(clocks, found, index, marks):
                raise _either_half(phrase, clock, is_early)
    return found


def _reads_either_way(
    clocks: Sequence[Clock], found: list[TimeOfDay], index: int, marks: tuple[str, ...]
) -> bool:
    """Say whether its neighbours put an hour in doubt, as in `8 and 10pm` or `6pm to 12`."""
    is_bare_12 = clocks[index].hour == 12 and not clocks[index].has_minutes
    if index and (clocks[index - 1].hour <= 12 or is_bare_12):
        this, last = found[index], found[index - 1]
        if (this.is_next_day, this.minutes) <= (last.is_next_day, last.minutes):
            return True
    later = next((each for each in clocks[index + 1 :] if each.marks), None)
    if marks or later is None:
        return False
    if later.marks[0] in ("am", "dawn", "morning"):
        return later.hour < clocks[index].hour  # As in `10 to 6am`.
    if later.leads or not clocks[index].hour < later.hour < 12:
        return False
    return later.marks[0] in ("pm", "afternoon", "evening", "night")


def _either_half(phrase: Phrase, clock: Clock, is_early: bool) -> Refusal:
    start, end = clock.place
    said, text = phrase.text[start:end], phrase.text
    english = ("am", "pm") if clock.hour == 12 else ("pm", "am")
    chinese = "下午" if clock.hour <= 6 else "晚上", "中午" if clock.hour == 12 else "早上"
    gap = " " if said[-1].isalpha() else ""
    halves = [said + gap + m for m in english] if text.isascii() else [m + said for m in chinese]
    cause = "is more often meant for the afternoon" if is_early else "could be in either half of it"
    return Refusal(
        f"{said!r} does not say which part of the day, and {cause}",
        *(f"{text[:start]}{half}{text[end:]}" for half in halves),
    )


def _time_of(phrase: Phrase, clock: Clock, marks: tuple[str, ...]) -> TimeOfDay:
    said = phrase.text[slice(*clock.place)]
    is_12_hour = marks[:1] in (("am",), ("pm",))
    hours = range(1, 13) if is_12_hour else range(24 + (clock.minute <= 0))
    if clock.hour not in hours or clock.minute > 59 or clock.second >= 60:
        raise Refusal(f"there is no time of day {said}")
    if clock.hour == 12 and marks[:1] == ("dawn",):
        marks = ("midnight", *marks[1:])
    hour = clock.hour
    for index, mark in enumerate(marks):
        cycle = 12 if index == 0 and 1 <= hour <= 12 else 24
        meant = next((each for each in _HOURS[mark] if (each - hour) % cycle == 0), None)
        if meant is None or (mark, clock.hour, index) == ("morning", 12, 0):
            raise Refusal(f"{said!r} is not in that part of the day")
        hour = max(hour, meant) if index else meant
    if hour * 60 + clock.minute < 0:
        raise Refusal(f"{said!r} would be on the day before")
    days, minutes = divmod(hour * 60 + clock.minute, 1440)
    second, microsecond = divmod(min(round(clock.second * 1e6), 59_999_999), 1_000_000)
    is_either_day = "midnight" in marks and not {"evening", "night"}.intersection(marks)
    wall = time(*divmod(minutes, 60), second, microsecond)
    return TimeOfDay(wall, bool(days), bool(days) and is_either_day)


def no_time(phrase: Phrase, cause: str) -> Refusal:
    """Return the refusal of a phrase that has no time of day."""
    hour = {"dawn": 3, "afternoon": 15, "evening": 20, "night": 22}.get(phrase.daypart or "", 9)
    repair = phrase.adding(f"at {hour}:00", f"{hour}点")
    return Refusal(f"{cause}, and no time of day is given", repair)


def which_night(phrase: Phrase, clock: Clock, meant: TimeOfDay) -> Refusal:
    """Return the refusal of a time after midnight, on a day that it could begin or end."""
    start, end = clock.place
    head, tail = phrase.text[:start], phrase.text[end:]
    return Refusal(
        f"{phrase.text[start:end]!r} could be in the night before that day or in the night after",
        *(f"{head}{each}{tail}" for each in ("23:59", f"{meant.clock:%H:%M}")),
    )
