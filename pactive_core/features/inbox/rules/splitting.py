"""Splits Markdown into messages of the size that a service takes."""

import re
from bisect import bisect_left
from collections.abc import Callable

_FENCE = re.compile(r"^ {0,3}(`{3,20}|~{3,20})([^`\n]{0,40})$", re.MULTILINE)
_BREAKS = ("\n\n", "\n", ". ", "。", " ")
_FIRST_TRY = 4096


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
    """Return how many characters of `rest` go into the next part, which is at least one."""

    def is_too_long(size: int) -> bool:
        return not fits(_closed(opening + rest[:size]))

    limit = _FIRST_TRY
    while not is_too_long(limit):
        if limit >= len(rest):
            return len(rest)
        limit *= 2
    return max(1, bisect_left(range(min(limit, len(rest))), True, key=is_too_long) - 1)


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
