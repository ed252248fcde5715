"""Reads a length of time, such as `1h30m`, `an hour and a half` or 半年."""

from pactive_core.model.time.durations import whole_seconds
from pactive_core.model.time.grammar.phrase import Length
from pactive_core.model.time.grammar.tokens import Cursor
from pactive_core.model.time.refusals import Refusal

_MONTHS_IN = {"mo": 1, "q": 3, "y": 12}


def length(cursor: Cursor) -> Length:
    """Take counts with their units, if any come next."""
    found: list[tuple[float, str]] = []
    while True:
        start = cursor.index
        if found:
            cursor.take("comma? and?")
        is_parted = found and cursor.text[cursor.tokens[start - 1].end :].startswith("的")
        if is_parted or not (amount := _amount(cursor)):
            cursor.index = start
            return tuple(found)
        found.append(amount)


def _amount(cursor: Cursor) -> tuple[float, str] | None:
    if found := cursor.take("number|a? quarter of? a? unit:h"):
        return (1 if found[0] in (None, "") else found[0]) / 4, "h"
    if found := cursor.take("a? half of? a? unit"):
        return 0.5, found[-1]
    if found := cursor.take("number and? a? half unit"):
        return found[0] + 0.5, found[-1]
    if found := cursor.take("number|a unit"):
        half = cursor.take("and a half") or cursor.take("half", unless="unit")
        return (1 if found[0] == "" else found[0]) + 0.5 * bool(half), found[1]
    return None


def months_in(length: Length) -> int:
    """Return the months, quarters and years of a length, in months."""
    months = sum(count * _MONTHS_IN.get(unit, 0) for count, unit in length)
    if months >= 1200:
        raise Refusal("a length of time must be under 100 years")
    if months != int(months):
        cause = "months differ in length, so a part of one is given in days"
        raise Refusal(cause, f"{max(1, round(months * 30))} days")
    return int(months)


def seconds_in(length: Length, what: str, low: int = 1) -> int:
    """Return the rest of a length, in seconds. `what` names it in an error."""
    parts = (
        f"{min(count, 10**15):f}".rstrip("0").rstrip(".") + unit
        for count, unit in length
        if unit not in _MONTHS_IN
    )
    return whole_seconds("".join(parts) or 0, what, low)
