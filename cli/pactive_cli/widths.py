"""Measures, cuts and wraps text by the cells that it takes on a terminal."""

import re
from collections.abc import Iterator
from functools import lru_cache

_WORDS = r" *(?:[!-\u2e7f]+|[^ ][，。、；：！？）」』]*)"
"""A line may break before a space, and between the characters of Chinese or Japanese."""


def width(text: str) -> int:
    return len(text) if text.removesuffix("…").isascii() else _measured(text)


@lru_cache(maxsize=4096)
def _measured(text: str) -> int:
    from wcwidth import wcswidth  # It takes a third as long to import as a command does to run.

    return cells if (cells := wcswidth(text)) >= 0 else len(text)


def padded(text: str, cells: int) -> str:
    return text + " " * (cells - width(text))


def cut(text: str, cells: int) -> str:
    if len(text) <= cells and width(text) <= cells:
        return text
    text = text[: cells - 1]
    while (excess := width(text) - cells + 1) > 0:
        text = text[: -((excess + 1) // 2)]
    return f"{text}…"


def wrapped(text: str, cells: int) -> Iterator[str]:
    """Yield the lines of a text that has no control characters. A long word stays whole."""
    if len(text) <= cells // 2:
        yield text
        return
    line, used = "", 0
    for word in re.findall(_WORDS, text):
        if line and used + width(word) > cells:
            yield line
            line, used, word = "", 0, word.lstrip()
        line, used = line + word, used + width(word)
    yield line
