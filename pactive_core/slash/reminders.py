"""Splits what follows `/pactive remind` into its time and its text."""

import re
from collections.abc import Iterator

from pactive_core.errors import InvalidValue
from pactive_core.model.time.when import is_readable

_LONGEST_TIME = 100
_EXAMPLES = "Write it as in `remind 10m stretch`, or `remind friday 5pm: send the report`."
_ME = r"(?i)^(me\s+|提醒我)"
_LEAD_IN = r"(?i)^[\s,，]*((me\s+)?(to|that|about|of)\s+|me\s+|提醒我)?"
_SET_APART = r"""(?s)["“'](.+?)["”']\s*(.+)|(.+?)(?::\s+|：(?!\d))(.+)"""
_CHINESE = "\u4e00-\u9fff"
_MAY_BEGIN_THE_TEXT = r"点[\d一二两三四五六七八九十]$"
"""One figure after the hour, as in 九点一起吃饭, is more likely the text's than a minute."""
_PART_OF_A_TIME = (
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
            if re.match(_PART_OF_A_TIME, text, re.IGNORECASE):
                raise _unclear(when)
            return when, text
    return None


def _with_time_last(line: str) -> tuple[str, str] | None:
    """Split a line such as `to call the bank at 3pm`."""
    found = re.fullmatch(r"(?is)(?:to|that|about|of)\s+(.+)", line)
    for text, when in _splits(found[1], time_is_last=True) if found else ():
        if is_readable(when):
            if re.match(_PART_OF_A_TIME, text.split()[-1], re.IGNORECASE):
                raise _unclear(when)
            return when, text
    return None


def _unclear(when: str) -> InvalidValue:
    return InvalidValue(f"cannot tell whether the time is {when!r}, or more", _EXAMPLES)


def _splits(line: str, *, time_is_last: bool = False) -> Iterator[tuple[str, str]]:
    """Yield the line cut in two at each word, with the longest part for the time first."""
    start = max(0, len(line) - _LONGEST_TIME) if time_is_last else 0
    between_words = re.compile(rf"\s+|(?<=[{_CHINESE}])(?=\S)|(?<=\S)(?=[{_CHINESE}])")
    cuts = [*between_words.finditer(line, start, start + _LONGEST_TIME)]
    for cut in cuts if time_is_last else reversed(cuts):
        yield line[: cut.start()], line[cut.end() :]


def _without_lead_in(text: str) -> str:
    return re.sub(_LEAD_IN, "", text).strip()
