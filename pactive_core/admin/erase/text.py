"""Finds one given text, in each spelling in which it may have been stored."""

import json
import re
import unicodedata

from pactive_core.errors import InvalidValue
from pactive_core.model.records import ERASED
from pactive_core.model.text.limits import TEXT_BYTES, too_long

SHORTEST_BYTES = 6
"""A shorter text would match by chance. What a cut has left of a text counts from this size too."""

_SHORTEST_CUT = 500
"""pactive cuts no prompt, answer or output to fewer characters."""
# Between two words: any white space, also escaped, or with the mark that quotes a line in a prompt.
# In a pattern for bytes, `\s` is only ASCII's, and a class cannot hold the others.
_SPACES = "|".join(each for each in map(chr, range(0x1C, 0x3001)) if each.isspace())
_GAP = rf"(?:\n\| |[\t-\r]|{_SPACES}|\\+[nrt])+"


class Text:
    """The text to erase. It has no `repr`, and no error quotes it."""

    def __init__(self, given: str | bytes) -> None:
        self.plain = _checked(given)
        self._spellings = _spellings(self.plain)
        longest_first = sorted(self._spellings, key=len, reverse=True)
        patterns = (_GAP.join(map(re.escape, each.split())) for each in longest_first)
        pattern = "|".join(dict.fromkeys(patterns))
        self._in_text, self.in_bytes = re.compile(pattern), re.compile(pattern.encode())
        ends = {end for each in self._spellings for end in (_start(each), _start(each[::-1])[::-1])}
        words = {max(end.split(), key=len) for end in ends}
        self.needles = {_escaped(word).encode() for word in words}
        """A line of the ledger that has the text, or one end of it, has one of these."""
        self._ends = {form.encode() for end in ends for form in (end, _escaped(end))}

    def is_in(self, text: str) -> bool:
        return bool(self._in_text.search(text))

    def is_in_file(self, content: bytes) -> bool:
        """Search a file of any kind, which may be in UTF-16."""
        wide = (each.encode(f"utf-16-{end}") for each in self._spellings for end in ("le", "be"))
        return bool(self.in_bytes.search(content)) or any(each in content for each in wide)

    def may_be_in(self, damaged: bytes) -> bool:
        """Search a line that was torn or garbled, perhaps in the middle of the text."""
        return any(end in damaged for end in self._ends) or bool(self.in_bytes.search(damaged))

    def erased_from(self, stored: str) -> str:
        """Return a stored text without this one, also where a cut has left only one end of it."""
        rest = self._in_text.sub(ERASED, stored)
        if len(stored) < _SHORTEST_CUT:
            return rest
        for spelling in self._spellings:
            rest = _without_cut_end(rest, spelling)
        return rest


def _checked(given: str | bytes) -> str:
    if isinstance(given, bytes):
        given = given.decode(errors="surrogateescape")
    text = given.removeprefix("\ufeff").strip()
    try:
        size = len("".join(text.split()).encode())
    except UnicodeEncodeError:
        raise InvalidValue("the text is not valid UTF-8") from None
    if size > TEXT_BYTES:
        raise too_long("text", TEXT_BYTES)
    if size < SHORTEST_BYTES:
        raise InvalidValue(
            f"the text has fewer than {SHORTEST_BYTES} bytes, so it would match by chance",
            "Give it with the words around it, or erase its whole run with --run.",
        )
    if text in ERASED or ERASED in text:
        raise InvalidValue("the text overlaps the mark that an erasure leaves", "Leave that out.")
    return text


def _spellings(text: str) -> set[str]:
    """Return the text with each kind of line end and accent, plain and as programs quote it."""
    lines = text.replace("\r\n", "\n")
    spaced = text, lines, lines.replace("\n", "\r\n"), " ".join(text.split())
    plain = {unicodedata.normalize(form, each) for each in spaced for form in ("NFC", "NFD")}
    return {
        spelling
        for each in (text, *plain)
        for spelling in (each, _escaped(each), json.dumps(each)[1:-1], repr(f'"{each}')[2:-1])
    }


def _escaped(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]


def _start(text: str) -> str:
    """Return the shortest start of a text that counts as a part of it."""
    starts = (text[:size] for size in range(1, SHORTEST_BYTES))
    return next((s for s in starts if len(s.encode()) >= SHORTEST_BYTES), text[:SHORTEST_BYTES])


def _without_cut_end(stored: str, text: str) -> str:
    """Erase the start of `text` from the end of `stored`, and its end from the start.

    A follow-up puts a quote after what it cuts, and an alert puts a paragraph before it.
    """
    for body in (stored, stored.rstrip("'\"")):
        if size := _overlap(body, text):
            stored = body[:-size] + ERASED + stored[len(body) :]
            break
    for body in (stored, stored.partition("\n\n")[2]):
        if size := _overlap(body[: len(text)][::-1], text[::-1]):
            return stored.removesuffix(body) + ERASED + body[size:]
    return stored


def _overlap(stored: str, text: str) -> int:
    """Return the length of the longest start of `text` with which `stored` ends, if that counts."""
    start, at = _start(text), max(0, len(stored) - len(text))
    while (at := stored.find(start, at)) >= 0:
        if text.startswith(stored[at:]):
            return len(stored) - at
        at += 1
    return 0
