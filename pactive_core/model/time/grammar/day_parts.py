"""Reads the parts that name days: weekdays, dates, positions in a month, and exceptions."""

import re
from collections.abc import Callable

from pactive_core.model.time.days import MONTHS
from pactive_core.model.time.grammar.phrase import Phrase
from pactive_core.model.time.grammar.tokens import Cursor
from pactive_core.model.time.refusals import Refusal

_NOT_A_DATE = "meridiem|oclock|unit|times|noon|past"
"""What follows a number that is no day of the month."""


def one_day(cursor: Cursor, phrase: Phrase) -> bool:
    """Take any part that can name a single day."""
    start = cursor.index
    for part in (_shift, _figures, _year, _months, _month_days, _weekdays):
        cursor.take("on")
        if part(cursor, phrase):
            return True
        cursor.index = start
    return False


def ranges(cursor: Cursor, phrase: Phrase) -> bool:
    """Take `from Monday to Friday`, whose `from` gives no first day."""
    ends = "weekday|month|ordinal|number"
    is_range = cursor.sees(f"from {ends} th? to {ends}")
    return is_range and bool(cursor.take("from")) and one_day(cursor, phrase)


def within(cursor: Cursor, phrase: Phrase) -> bool:
    found = cursor.take("of|in unit:w|unit:mo|unit:y|quarter", unless="unit:h")
    return bool(found and phrase.put("within", found[1] or "q"))


def exceptions(cursor: Cursor, phrase: Phrase) -> bool:
    """Take `except Sundays and holidays`, or 节假日除外."""
    start = cursor.index
    leads, days, holidays = cursor.take("except on?"), list[int](), False
    while True:
        if cursor.take("holidays"):
            holidays = True
        elif more := _listed(cursor, _weekday, 7):
            days += more
        else:
            return False
        if not (
            cursor.sees("and|comma on? holidays|weekday|group") and cursor.take("and|comma on?")
        ):
            break
    if not (cursor.take("excepted") or leads):
        return False
    if len(days) > len(set(days)):
        raise Refusal("it is not clear which days are the exceptions")
    return (not days or phrase.put("except_weekdays", tuple(sorted(days)))) and (
        not holidays or phrase.put("without_holidays", cursor.replacing(start, ""))
    )


def _shift(cursor: Cursor, phrase: Phrase) -> bool:
    """Take `tomorrow`, `next month`, or the `this` or `next` before a day."""
    if found := cursor.take("shift"):
        return phrase.put("shift", (found[0], "d"))
    if cursor.take("coming"):
        return cursor.sees("weekday") and phrase.put("count", 1)
    if not (found := cursor.take("this|next|following")):
        return False
    is_next = cursor.follows("next")
    count = found[0] or int(is_next)
    if unit := cursor.take("unit:w|unit:mo|unit:y"):
        return phrase.put("shift", (count, unit[0]))
    if is_next or (count == 1 and cursor.sees("working")):
        return cursor.sees("weekday|working|group") and phrase.put("says_next", True)
    if cursor.sees("daypart|noon"):
        return not count and phrase.put("shift", (0, "d"))
    return cursor.sees("weekday") and phrase.put("shift", (count, "w"))


def _figures(cursor: Cursor, phrase: Phrase) -> bool:
    """Take a date in figures, if its day and month cannot be swapped."""
    if not (found := cursor.take("at? date")):
        return False
    parts = re.findall(r"\d+", found[1])
    numbers = list(map(int, parts))
    year: int | None
    if len(parts[0]) == 4:
        year, month, day = numbers
    elif len(parts) == 3 and len(parts[2]) != 4:
        raise Refusal("a year has four digits, as in 2027-07-01T09:00")
    else:
        (month, day), year = sorted(numbers[:2]), numbers[2] if numbers[2:] else None
        if 0 < month < day <= 12:
            dates = (f"{MONTHS[m - 1]} {d} {year or ''}" for m, d in ((month, day), (day, month)))
            raise Refusal(
                f"the day and the month of {found[1]} could be swapped",
                *(cursor.replacing(cursor.index - 1, date) for date in dates),
            )
    if not 1 <= month <= 12:
        raise Refusal("there is no such date")
    return (
        phrase.put("months", (month,))
        and _put_month_days(phrase, [day])
        and (year is None or phrase.put("year", year))
    )


def _year(cursor: Cursor, phrase: Phrase) -> bool:
    """Take the year in 2027年1月 or `15 January 2027`."""
    found = (
        cursor.take("number unit:y", unless="later") if cursor.sees("number unit month") else None
    )
    found = found or (cursor.take("number", unless=_NOT_A_DATE) if phrase.months else None)
    return bool(found and found[0] in range(1000, 10_000) and phrase.put("year", int(found[0])))


def _months(cursor: Cursor, phrase: Phrase) -> bool:
    """Take `in March and June`, or a month with its days."""
    cursor.take("in|of")
    if not (months := _listed(cursor, _month, 12)):
        return False
    if cursor.sees("number|ordinal") and not cursor.sees(f"number {_NOT_A_DATE}"):
        start = cursor.index
        days = [] if _is_year_next(cursor) else _listed(cursor, _month_day)
        cursor.index = cursor.index if days else start
        # `Jan 1 and Jul 1` is one day in two months.
        while len(days) == 1 and (more := cursor.take(_and_month_on(days[0]))):
            months.append(more[1] - 1)
        if days:
            _put_month_days(phrase, days)
    return phrase.put("months", tuple(sorted({month + 1 for month in months})))


def _and_month_on(day: int) -> str:
    return f"and|comma month number:{day}|ordinal:{day} th?"


def _is_year_next(cursor: Cursor) -> bool:
    return bool(cursor.tokens[cursor.index].value > 31)


def _month_days(cursor: Cursor, phrase: Phrase) -> bool:
    """Take `the 1st and 15th`, `the last day`, `15 January`, or the `first` of `first Monday`."""
    start = cursor.index
    is_named = bool(cursor.follows("on") and phrase.every) | bool(cursor.take("unit:d"))
    if cursor.sees("at last unit:d"):
        cursor.take("at")
    if not (numbers := _listed(cursor, _month_day)):
        return False
    is_ordinal = cursor.follows("ordinal", "nth", "last")
    if is_ordinal and cursor.sees("weekday|group|working"):
        return phrase.put("positions", tuple(sorted(set(numbers))))
    has_noun = is_ordinal and bool(cursor.take("unit:d"))
    if cursor.follows("nth", "last") and not cursor.sees("of"):
        return False
    if cursor.tokens[start].kind == "nth" and not (phrase.every or phrase.months or phrase.shift):
        return False  # 第二天 is also "the next day".
    is_date = is_ordinal or has_noun or is_named or cursor.follows("th") or cursor.sees("of? month")
    return is_date and _put_month_days(phrase, numbers)


def _put_month_days(phrase: Phrase, days: list[int]) -> bool:
    if not all(1 <= abs(day) <= 31 for day in days):
        raise Refusal("there is no such date")
    return phrase.put("month_days", tuple(sorted(set(days))))


def _weekdays(cursor: Cursor, phrase: Phrase) -> bool:
    if cursor.take("working"):
        return phrase.put("working", True)
    days = _listed(cursor, _weekday, 7)
    return bool(days) and phrase.put("weekdays", tuple(sorted(set(days))))


def _weekday(cursor: Cursor) -> list[int]:
    found = cursor.take("weekday|group")
    return [] if not found else [found[0]] if isinstance(found[0], int) else list(found[0])


def _month(cursor: Cursor) -> list[int]:
    return [month - 1 for month in cursor.take("month") or ()]


def _month_day(cursor: Cursor) -> list[int]:
    if found := cursor.take("ordinal to? last"):
        return [-found[0]]
    if cursor.take("last"):
        return [-1]
    found = cursor.take("ordinal|nth") or cursor.take("number th")
    found = found or cursor.take("number", unless=_NOT_A_DATE)
    return [found[0]] if found and isinstance(found[0], int) and abs(found[0]) < 100 else []


def _listed(cursor: Cursor, item: Callable[[Cursor], list[int]], cycle: int = 0) -> list[int]:
    """Take a list of items and ranges. A range may wrap around a `cycle`: Friday to Monday."""
    found = item(cursor)
    while found:
        start = cursor.index
        is_range, is_linked = bool(cursor.take("to")), False
        while not is_range and cursor.take("and|comma|slash"):
            is_linked = True
        if is_linked and cycle:
            cursor.take("on")
        more = item(cursor) if is_range or is_linked or cycle == 7 else []
        if is_range and more:
            first, steps = found[-1], more[0] - found[-1]
            if cycle:
                more = [(first + n + 1) % cycle for n in range(steps % cycle)] + more[1:]
            else:
                more = list(range(first + 1, more[0] + 1))
            if not more and steps == 0:
                continue
        if not more:
            cursor.index = start
            break
        found += more
    return found
