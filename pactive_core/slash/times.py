"""Tells the time from the other words that follow `/pactive remind` and `/pactive snooze`."""

import re
from collections.abc import Container, Iterator

from pactive_core.errors import InvalidValue
from pactive_core.model.tasks import snoozing
from pactive_core.model.time.when import is_readable

_LONGEST_TIME = 100
_EXAMPLES = "Write it as in `remind 10m stretch`, or `remind friday 5pm: send the report`."
_TIME_FIRST = "Write all of the time first, and then a colon: `remind tomorrow 5pm: call mum`."
_ME = r"(?i)^(me\s+|(提醒)?我)"
_LEAD_IN = r"(?i)^[\s,，]*((me\s+)?(to|that|about|of)\s+|me\s+|提醒我)?"
_SET_APART = r"""(?s)["“'](.+?)["”']\s*(.+)|(.+?)(?::\s+|：(?!\d))(.+)"""
_CHINESE = "\u4e00-\u9fff"
_MAY_BEGIN_THE_TEXT = r"点[\d一二两三四五六七八九十]$"
"""One figure after the hour, as in 九点一起吃饭, is more likely the text's than a minute."""
_ZONE = (
    r"(?:[A-Z]{1,3}[SD]T|(?i:[ecmp][sd]?t|[bijk]st|[cew]et|cest|utc|gmt|\w+ time"
    r"|pacific|eastern|central|mountain))\b"
)
_PART_OF_A_TIME = (
    r"(?:before|after|during|between|or|unless|until|till"
    r"|for (?:an?|one|two|three|the next)|(?:提|之)前|之?后)(?![a-z])|"
    r"(?:(?:at|on|in|by|from|until|till|and|for|every|next|this|except)\s+(?:the\s+)?)*"
    r"(?:[\d*]|(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?s?\b"
    r"|(?:[ap]m|noon|midnight|morning|afternoon|evening|night|tonight|tomorrow|week(?:day|end)?s?)\b"
    r"|[零二两三四五六七八九十半点分]|一[点刻]|[上下中]午|[早晚]上)"
)


def time_and_text(typed: str) -> tuple[str, str]:
    """Return the time and the text. The time comes first or last, and is as long as can be read.

    If more of a time seems to follow, the line is refused, since a part may have been misread.
    """
    line = re.sub(_ME, "", typed.strip())
    if found := _set_apart(line) or _with_time_first(line) or _with_time_last(line):
        return found
    raise InvalidValue("a reminder needs a time and then a text", _EXAMPLES)


def task_and_time(typed: str, names: Container[str | None] = ()) -> tuple[str, str]:
    """Return the words that name a task, and the time of a snooze, which comes last or first.

    A task's name, such as `nightly`, is no time.
    """
    words = typed.split()
    cuts = [(" ".join(words[:n]), " ".join(words[n:])) for n in range(min(len(words), 100))]
    cuts += [(ref, when) for when, ref in reversed(cuts[1:])]
    if words and words[0] in names:
        cuts = [(ref, when) for ref, when in cuts if ref.startswith(words[0])]
    for ref, when in cuts:
        when = snoozing.bare_time(when)
        if when.isdigit() and not ref:
            raise InvalidValue(f"{when!r} has no unit", f"Write {when}m for minutes.")
        if not when.isdigit() and is_readable(when):
            return ref, when
    return " ".join(words), "10m"


def _set_apart(line: str) -> tuple[str, str] | None:
    """Split a line whose time is in quotes, or ends in a colon."""
    if (found := re.fullmatch(_SET_APART, line)) is None:
        return None
    when, text = filter(None, found.groups())
    return (when, _without_lead_in(text)) if is_readable(when) else None


def _with_time_first(line: str) -> tuple[str, str] | None:
    for when, rest in _splits(line):
        is_time = not re.search(_MAY_BEGIN_THE_TEXT, when) and is_readable(when)
        if is_time and (text := _without_lead_in(rest)):
            if re.match(_PART_OF_A_TIME, text, re.IGNORECASE) or re.match(_ZONE, text):
                raise _unclear(when)
            if any(
                is_readable(end) for _, end in _splits(text, time_is_last=True) if _may_be_time(end)
            ):
                raise _unclear(when)
            return when, text
    return None


def _may_be_time(end_of_text: str) -> bool:
    """Return whether a text's last words could belong to the time, unlike the 12 of `PR 12`."""
    return not end_of_text.strip(".!").isdigit()


def _with_time_last(line: str) -> tuple[str, str] | None:
    """Split a line such as `to call the bank at 3pm`."""
    found = re.fullmatch(r"(?is)(?:(?:to|that|about|of)\s+|(?=\"))(.+)", line)
    for text, when in _splits(found[1], time_is_last=True) if found else ():
        if is_readable(when):
            last_word = text.split()[-1]
            is_set_apart = last_word.isdigit() and re.match(r"(?i)(in|at|on)\s", when)
            if re.match(_PART_OF_A_TIME, last_word, re.IGNORECASE) and not is_set_apart:
                raise _unclear(when)
            return when, text.strip('"') if text[0] == text[-1] == '"' else text
    return None


def _unclear(when: str) -> InvalidValue:
    return InvalidValue(f"cannot tell whether the time is {when!r}, or more", _TIME_FIRST)


def _splits(line: str, *, time_is_last: bool = False) -> Iterator[tuple[str, str]]:
    """Yield the line cut in two at each word, with the longest part for the time first."""
    start = max(0, len(line) - _LONGEST_TIME) if time_is_last else 0
    between_words = re.compile(rf"\s+|(?<=[{_CHINESE}])(?=\S)|(?<=\S)(?=[{_CHINESE}])")
    cuts = [*between_words.finditer(line, start, start + _LONGEST_TIME)]
    for cut in cuts if time_is_last else reversed(cuts):
        yield line[: cut.start()], line[cut.end() :]


def _without_lead_in(text: str) -> str:
    return re.sub(_LEAD_IN, "", text).strip()
