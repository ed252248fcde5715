"""Reads tokens into a `Phrase`. Each part is a function, which says whether it took any."""

from pactive_core.model.time.grammar import day_parts, lengths, times
from pactive_core.model.time.grammar.phrase import Length, Phrase
from pactive_core.model.time.grammar.tokens import Cursor
from pactive_core.model.time.refusals import Refusal

_LONG_UNITS = ("d", "w", "mo", "q", "y")
_DAYS = "weekday|group|working"


def read(text: str) -> Phrase:
    """Return the parts of a phrase, in lower case. Refuse it unless each word has a use."""
    cursor = Cursor(text)
    phrase = Phrase(cursor.text, recurs=cursor.has_plural)
    if not cursor.tokens:
        raise Refusal("it is none of the accepted forms")
    while cursor.index < len(cursor.tokens):
        start = cursor.index
        for part in _PARTS:
            if part(cursor, phrase):
                break
            cursor.index = start
        else:
            raise _left_over(cursor)
    return phrase


def _left_over(cursor: Cursor) -> Refusal:
    start = cursor.index
    if cursor.sees("every|in|after? to number unit"):
        return Refusal(f"{cursor.text!r} is negative", cursor.text.replace("-", ""))
    if cursor.sees("until") or cursor.sees("to shift|weekday|month|date"):
        return Refusal(
            "a task's end is given with --until or --times",
            cursor.text[: cursor.tokens[start].start],
        )
    if cursor.take("every|each|in|after? number") and cursor.index == len(cursor.tokens):
        return Refusal(f"{cursor.words_from(cursor.index - 1)!r} has no unit", f"{cursor.text}m")
    cursor.index = start
    return Refusal(f"{cursor.words_from(start)!r} has no meaning there")


def _link(cursor: Cursor, phrase: Phrase) -> bool:
    """Take a word that only joins two parts."""
    return bool(
        cursor.take("comma")
        or (cursor.sees("of|in|on every|each|this|next|following") and cursor.take("of|in|on"))
        or (cursor.sees("at minute|sametime") and cursor.take("at"))
    )


def _period(cursor: Cursor, phrase: Phrase) -> bool:
    """Take `every 2 hours`, `every other`, `each month`, or the `every` before days."""
    start = cursor.index
    if not cursor.take("every|each|apart"):
        return False
    kind, phrase.recurs = cursor.tokens[start].kind, True
    if cursor.sees("daypart|noon"):
        return phrase.put("needs_time", True)
    length = lengths.length(cursor) or _counted_unit(cursor)
    if not length:
        if cursor.sees("month") and not cursor.words_from(start).isascii():
            raise Refusal("a month after 每 could be a period or a date; write 每3个月 or 每年3月")
        if cursor.sees("ordinal weekday") and not cursor.sees("ordinal:1"):
            _require_month(cursor, start)
        return cursor.sees(f"{_DAYS}|month|ordinal|nth|last") or cursor.sees("number month")
    count, unit = length[0]
    if kind == "apart" and unit in _LONG_UNITS:
        name = {"d": "天", "w": "周", "mo": "个月", "q": "个季度", "y": "年"}[unit]
        raise Refusal(
            f"{cursor.words_from(start)!r} has more than one meaning",
            *(cursor.replacing(start, f"每{n:g}{name}") for n in (count, count + 1)),
        )
    phrase.needs_time |= kind == "each" and length in (((1, "d"),), ((1, "w"),))
    return _put_period(phrase, length)


def _counted_unit(cursor: Cursor) -> Length:
    """Take a unit with no number before it, as in `every hour` or `every other Friday`."""
    start = cursor.index
    found = cursor.take("other") or cursor.take("ordinal|number")
    count = (found[0] or 2) if found and found[0] != 0 else 1
    if found and (count == 1 or cursor.sees("unit:d of|in")):
        cursor.index = start
    elif found and cursor.sees("weekday") and not cursor.follows("ordinal"):
        return ((count, "w"),)
    elif unit := cursor.take("unit|quarter"):
        return ((count + 0.5 * bool(cursor.take("and a half")), unit[0] or "q"),)
    cursor.index = start
    return ()


def _require_month(cursor: Cursor, start: int) -> None:
    """Refuse `every second Friday`, unless the phrase goes on to name a month."""
    if not any(token.kind == "month" or token.value in ("mo", "q") for token in cursor.tokens):
        count = cursor.tokens[cursor.index].value
        cursor.take("ordinal")
        in_weeks = cursor.replacing(start, f"every {count} weeks on")
        cursor.take("weekday")
        words = cursor.words_from(start)
        in_month = cursor.replacing(start, f"{words} of the month")
        raise Refusal(f"{words!r} has more than one meaning", in_weeks, in_month)


def _put_period(phrase: Phrase, length: Length) -> bool:
    phrase.recurs = True
    return phrase.put("every" if length[0][1] in _LONG_UNITS else "step", length)


def _count(cursor: Cursor, phrase: Phrase) -> bool:
    """Take `once`, `twice a day`, or a period before its count, as in 两周一次."""
    length = lengths.length(cursor)
    found = cursor.take("number times") or (not length and cursor.take("count"))
    if not found:
        return False
    if not length and (unit := cursor.take("a unit|quarter")):
        length = ((1, unit[1] or "q"),)
        phrase.needs_time |= unit[1] in _LONG_UNITS
    return phrase.put("count", found[0]) and (not length or _put_period(phrase, length))


def _delay(cursor: Cursor, phrase: Phrase) -> bool:
    if cursor.take("now"):
        return phrase.put("delay", ((0, "s"),))
    cursor.take("in|after")
    length = lengths.length(cursor)
    cursor.take("later")
    if length and phrase.delay:
        raise Refusal("it gives two delays")
    return bool(length) and phrase.put("delay", length)


def _start(cursor: Cursor, phrase: Phrase) -> bool:
    """Take `starting tomorrow`, `from 8 January` or 从明天开始."""
    leads = cursor.take("starting from?") or cursor.take("from")
    if not (leads or any(token.kind == "onward" for token in cursor.tokens)):
        return False
    first = Phrase(phrase.text)
    while day_parts.one_day(cursor, first):
        pass
    return bool((cursor.take("onward") or leads) and first.said()) and phrase.put("start", first)


def _place(cursor: Cursor, phrase: Phrase) -> bool:
    for kind in ("zone", "offset", "calendar"):
        if found := cursor.take(f"in? {kind}"):
            return phrase.put(kind, found[1])
    return False


_PARTS = (
    _link,
    _period,
    _count,
    day_parts.exceptions,
    times.minute,
    times.times,
    day_parts.ranges,
    _start,
    day_parts.one_day,
    day_parts.within,
    _delay,
    times.daypart,
    _place,
)
