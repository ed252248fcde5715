"""Reads times of day as they were said. `hours.py` decides which hours they mean."""

from msgspec.structs import replace

from pactive_core.model.time.grammar.phrase import Clock, Phrase
from pactive_core.model.time.grammar.tokens import Cursor
from pactive_core.model.time.refusals import Refusal

_NOT_AN_HOUR = "unit|month|th|times|half|quarter|of"
"""What follows a number that is no hour."""
_AFTER_AN_HOUR = ("number? meridiem|oclock|noon", "in|at|this daypart", "shift")
_MINUTES = "unit:m|unit:min"


def times(cursor: Cursor, phrase: Phrase) -> bool:
    """Take `at 9:00 and 17:30`, or a span such as `from 9 to 17`."""
    if cursor.take("sametime"):
        return phrase.put("same_time", True)
    is_daily = phrase.recurs and (phrase.weekdays or phrase.working or phrase.every == ((1, "d"),))
    is_expected = cursor.follows("shift") or bool(is_daily) or _is_span_of_hours(cursor, phrase)
    opener = cursor.take("at|from|between|on")
    is_between, is_from = cursor.follows("between"), cursor.follows("from")
    is_expected = not cursor.follows("on") and (is_expected or bool(opener))
    if not (first := clock(cursor, is_expected)):
        return False
    start = cursor.index
    if cursor.take("and" if is_between else "to|until") and (last := clock(cursor, True)):
        return phrase.put("span", (first, last))
    found, cursor.index = [first], start
    while _takes_link(cursor) and (more := clock(cursor, True)):
        found.append(more)
        start = cursor.index
    cursor.index = start
    return not (is_between or is_from) and phrase.put("times", tuple(found))


def _takes_link(cursor: Cursor) -> bool:
    """Take what joins two times. One that begins with a part of the day needs nothing."""
    start = cursor.index
    cursor.take("comma? and? at?")
    return cursor.index > start or cursor.sees("daypart number oclock")


def _is_span_of_hours(cursor: Cursor, phrase: Phrase) -> bool:
    """Say whether a bare number begins a span, as in `9-5pm` or `hourly 9-17`."""
    return cursor.sees("number to clock") or (
        cursor.sees("number to number meridiem|oclock")
        or (bool(phrase.step) and cursor.sees("number to number"))
    )


def minute(cursor: Cursor, phrase: Phrase) -> bool:
    """Take a minute of each hour: `at :15`, `at 15 past`, `at minute 15`, 每小时15分."""
    found = cursor.take("minute") or cursor.take(f"nth {_MINUTES}")
    if not found and phrase.step:
        found = cursor.take("number unit:min")
    if not found and (named := cursor.take("at unit:m number")):
        found = named[2:]
    if not found:
        cursor.take("at")
        past = _minutes_said(cursor)
        if past is None or not cursor.take("past unit:h?", unless="number|noon"):
            return False
        found = [past]
    if found[0] not in range(60):
        raise Refusal(f"an hour has no minute {found[0]}")
    return phrase.put("minute", int(found[0]))


def daypart(cursor: Cursor, phrase: Phrase) -> bool:
    found = cursor.take("in|at|on? daypart")
    return bool(found and phrase.put("daypart", found[1]))


def clock(cursor: Cursor, is_expected: bool) -> Clock | None:
    """Take one time with the words beside it. A bare number is one only if it `is_expected`."""
    start = cursor.index
    lead = cursor.take("daypart at?") or cursor.take("noon")
    first = cursor.index
    found = _hour_and_minute(cursor, is_expected or bool(lead))
    if not found and lead and cursor.follows("noon"):
        lead, first, cursor.index = None, start, start  # It is the time itself.
        found = _hour_and_minute(cursor, False)
    if not found:
        cursor.index = start
        return None
    marks = [*found.marks, *(cursor.take("meridiem|noon") or ())]
    place = cursor.span_from(first)
    if not lead and (trail := cursor.take("in|at daypart")):
        marks.append(trail[1])
    return replace(found, marks=(*marks, *(lead or ())[:1]), leads=bool(lead), place=place)


def _hour_and_minute(cursor: Cursor, is_expected: bool) -> Clock | None:
    start, follows_at = cursor.index, cursor.follows("at")
    if found := cursor.take("clock oclock?"):
        hour, minutes, *seconds = found[0].split(":")
        second = float(seconds[0]) if seconds else 0
        return Clock(int(hour), int(minutes), second, has_minutes=True, is_padded=hour[0] == "0")
    if relative := _before_or_past(cursor):
        return relative
    cursor.index = start
    if found := cursor.take("noon"):
        return Clock(12, marks=(found[0],))
    if not (found := cursor.take("number", unless=_NOT_AN_HOUR)):
        return None
    written = cursor.words_from(start)
    if not (is_expected or any(map(cursor.sees, _AFTER_AN_HOUR))):
        return None
    figures = written.replace(".", "")
    if figures.isdigit() and (written[-3:-2] == "." or len(written) in (3, 4)):  # 9.30, 0930
        may_be_a_year = len(written) == 4 and written.isdigit() and written[0] != "0"
        if "." in written[-2:] or len(figures) > 4 or (may_be_a_year and not follows_at):
            return None
        return Clock(*divmod(int(figures), 100), has_minutes=True, is_padded=figures[0] == "0")
    if not isinstance(found[0], int):
        return None
    return _with_minutes(cursor, Clock(found[0], is_padded=written[0] == "0"))


def _with_minutes(cursor: Cursor, hour: Clock) -> Clock:
    """Take what follows an hour: the `thirty` of `nine thirty`, or 点半, 点一刻, 点05分."""
    start, has_oclock = cursor.index, bool(cursor.take("oclock"))
    if has_oclock and cursor.take("half", unless="unit"):
        return replace(hour, minute=30)
    if has_oclock and (found := cursor.take("number:1|number:3 quarter", unless="unit")):
        return replace(hour, minute=15 * found[0])
    if has_oclock and cursor.take("short") and (short := _minutes_said(cursor)) in range(1, 60):
        return replace(hour, minute=-int(short or 0))
    cursor.index = start + has_oclock
    found = cursor.take("number unit:min") if has_oclock else None
    found = found or cursor.take("number", unless=f"{_NOT_AN_HOUR}|oclock")
    if found and isinstance(found[0], int) and (has_oclock or found[0] >= 10):
        return replace(hour, minute=found[0])
    cursor.index = start + has_oclock
    return hour


def _before_or_past(cursor: Cursor) -> Clock | None:
    """Take `half past 9` or `quarter to noon`. `10 to 9` is not taken, since it is also a span."""
    minutes = _minutes_said(cursor)
    signs = "past" if cursor.follows("number", "half") else "past|to"
    if minutes not in range(1, 60) or minutes is None or not cursor.take(signs):
        return None
    minutes = int(minutes if cursor.follows("past") else -minutes)
    if found := cursor.take("noon"):
        return Clock(12, minutes, marks=(found[0],))
    found = cursor.take("number oclock?", unless=_NOT_AN_HOUR)
    return Clock(found[0], minutes) if found and isinstance(found[0], int) else None


def _minutes_said(cursor: Cursor) -> float | None:
    if cursor.take("half"):
        return 30
    if cursor.take("a|number:1? quarter"):
        return 15
    found = cursor.take(f"number {_MINUTES}?")
    return found[0] if found else None
