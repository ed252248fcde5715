"""Splits Markdown into messages of the size that a service takes."""

import re
from collections.abc import Callable

_FENCE = re.compile(r"^ {0,3}(`{3,20}|~{3,20})([^`\n]{0,40})$", re.MULTILINE)
_BREAKS = ("\n\n", "\n", ". ", "。", " ")
_FIRST_TRY = 4096
_PRECISION = 0.1
"""A part may fall this much short of the most that fits, as each try parses its Markdown."""


def split(text: str, fits: Callable[[str], bool]) -> list[str]:
    """Return the text in parts that each fit, cut between paragraphs, lines or words if possible.

    A code block that is cut is closed, and opened again in the next part.
    """
    parts, opening, rest = list[str](), "", text.strip("\n")
    while rest.strip():
        most = _longest(opening, rest, fits)
        end = most if most == len(rest) else _break_before(rest, most)
        if not fits(_closed(opening + rest[:end])):  # Markup that is cut may take more space.
            end = most
        if rest[:end].strip():
            parts.append(_closed(opening + rest[:end]))
        fence = _open_fence(opening + rest[:end])
        opening, rest = f"{fence[0]}\n" if fence else "", rest[end:].lstrip("\n")
    return parts


def _longest(opening: str, rest: str, fits: Callable[[str], bool]) -> int:
    """Return about how many characters of `rest` go into the next part, which is at least one."""

    def is_too_long(size: int) -> bool:
        return not fits(_closed(opening + rest[:size]))

    fitting, limit = 0, min(_FIRST_TRY, len(rest))
    while not is_too_long(limit):
        if limit == len(rest):
            return limit
        fitting, limit = limit, min(2 * limit, len(rest))
    while limit - fitting > max(1, limit * _PRECISION):
        middle = (fitting + limit) // 2
        fitting, limit = (fitting, middle) if is_too_long(middle) else (middle, limit)
    return max(1, fitting)


def _break_before(text: str, most: int) -> int:
    """Return the best place to cut that keeps over half of `most` characters."""
    places = (text.rfind(mark, most // 2, most) + len(mark) for mark in _BREAKS)
    return next((at for at, mark in zip(places, _BREAKS, strict=True) if at > len(mark)), most)


def _closed(part: str) -> str:
    fence = _open_fence(part)
    return part.rstrip("\n") + (f"\n{fence[1]}" if fence else "")


def _open_fence(text: str) -> re.Match[str] | None:
    """Return the line that opens the code block in which the text ends, if it ends in one."""
    opened = None
    for fence in _FENCE.finditer(text):
        if opened is None:
            opened = fence
        elif fence[1].startswith(opened[1]) and not fence[2].strip():
            opened = None
    return opened
