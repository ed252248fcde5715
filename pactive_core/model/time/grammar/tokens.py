"""Splits a phrase into tokens, which are the same for all languages."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from msgspec import Struct

from pactive_core.model.time.grammar import english
from pactive_core.model.time.refusals import Refusal

_LONGEST_WORD = 24
_FIGURES = re.compile(
    r"(?P<date>\d{1,4}(?:[-/.]\d\d?){2}(?:\d\d)?(?![\d:])t?(?![a-z])|\d\d?/\d\d?(?![\d:]))"
    r"|(?P<clock>\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?!\d))"
    r"|(?P<ordinal>\d\d?)(?:st|nd|rd|th)(?![a-z])"
    r"|(?P<number>\d{1,18}(?:\.\d{1,6})?(?!\d))"
    r"|:(?P<minute>\d\d)(?!\d)",
    re.ASCII,
)
_OFFSET = r"(?:utc|gmt)? ?([-+])(\d\d?)(?::?(\d\d))?(?![\d:]| ?[ap]\.?m)"
_ISO_DURATION = r"(?i)p(?=t?\d)(?:(\d+)y)?(?:(\d+)m)?(?:(\d+)w)?(?:(\d+)d)?(?:t(?:(\d+)h)?(?:(\d+)m)?(?:(\d+)s)?)?(?!\w)"  # noqa: E501


class Token(Struct, frozen=True):
    """A word's kind and value, and its place in the text."""

    kind: str
    value: Any
    start: int
    end: int


def tokens_of(text: str) -> tuple[str, list[Token]]:
    """Return the text as it was read, and its tokens."""
    words, composed = _english(), None
    text = text.replace("’", "'")
    if text.endswith(("mz", "mutc")):  # A zone may touch the time, as in 9amZ.
        text = "m ".join(text.rsplit("m", 1))
    if not text.isascii():
        from pactive_core.model.time.grammar import chinese

        text, words, composed = chinese.plain(text), _both_languages(), chinese.composed
    tokens: list[Token] = []
    start = 0
    while start < len(text):
        if text[start] == " ":
            start += 1
            continue
        found = _longest_at(text, start, tokens, words, composed)
        if found is None:
            from pactive_core.model.time.grammar.unknown import zone_at

            found = zone_at(text, start, words)
        meaning, end = found
        if meaning.startswith("?"):
            raise Refusal(
                f"{text[start:end]!r} has more than one meaning",
                f"{text[:start]}{meaning[1:]}{text[end:]}",
            )
        for each in meaning.split():
            kind, _, value = each.partition(":")
            tokens.append(Token(kind, _value(kind, value), start, end))
        start = end
    return text, list(_with_numbers_joined(text, tokens))


@cache
def _english() -> dict[str, str]:
    return _by_word(english.WORDS, english.VAGUE)


@cache
def _both_languages() -> dict[str, str]:
    from pactive_core.model.time.grammar import chinese

    return _english() | _by_word(chinese.WORDS, chinese.VAGUE)


def _by_word(words: dict[str, str], vague: dict[str, str]) -> dict[str, str]:
    rows = [*words.items(), *((f"?{offer}", each) for each, offer in vague.items())]
    return {word: meaning for meaning, spellings in rows for word in spellings.split("|")}


def _longest_at(
    text: str,
    start: int,
    before: list[Token],
    words: dict[str, str],
    composed: Callable[[str, int], tuple[str, int] | None] | None,
) -> tuple[str, int] | None:
    """Return the meaning and the end of the longest word or figure that begins at `start`."""
    found = [
        _offset_at(text, start, before),
        _word_at(text, start, words),
        composed and composed(text, start),
        _code_at(text, start),
    ]
    if figure := _FIGURES.match(text, start):
        kind = figure.lastgroup or ""
        found.append((f"{kind}:{figure[kind]}", figure.end()))
    return max(filter(None, found), key=lambda each: each[1], default=None)


def _word_at(text: str, start: int, words: dict[str, str]) -> tuple[str, int] | None:
    for end in range(min(len(text), start + _LONGEST_WORD), start, -1):
        if (word := text[start:end]) in words:
            edge = text[end - 1 : end + 1]
            if not (len(edge) == 2 and edge.isascii() and edge.isalpha()):
                return words[word], end
    return None


def _offset_at(text: str, start: int, before: list[Token]) -> tuple[str, int] | None:
    """Read an offset from UTC, in minutes. `9:00-17:00` is a span, unless it follows a date."""
    kinds = [token.kind for token in before if token.kind != "at"]
    follows_time = kinds[-1:] in (["clock"], ["meridiem"])
    is_iso = follows_time and kinds[0] == "date"
    if is_iso and text[start:] in ("z", "utc"):
        return "offset:0", len(text)
    signs = ("utc", "gmt", *"+" * follows_time, *"-" * is_iso)
    if not text.startswith(signs, start) or not (match := re.match(_OFFSET, text[start:])):
        return None
    hours, minutes = int(match[2]), int(match[3] or 0)
    if hours > 23 or minutes > 59:
        raise Refusal("there is no such date or offset")
    return f"offset:{match[1]}{hours * 60 + minutes}", start + match.end()


def _code_at(text: str, start: int) -> tuple[str, int] | None:
    """Read an ISO 8601 duration, or the name of a calendar."""
    if text.startswith("calendar ", start):
        match = re.match(r"calendar ([a-z]{2}(?:-[a-z0-9]+)?)\b", text[start:])
        return (f"calendar:{match[1]}", start + match.end()) if match else None
    is_duration = text[start] == "p" and text[start + 1 : start + 3].lstrip("t")[:1].isdigit()
    if is_duration and (match := re.match(_ISO_DURATION, text[start:], re.ASCII)):
        counts = zip(match.groups(), ("y", "mo", "w", "d", "h", "m", "s"), strict=True)
        return " ".join(f"number:{n} unit:{unit}" for n, unit in counts if n), start + match.end()
    return None


def _value(kind: str, text: str) -> Any:
    if kind == "group":
        return tuple(map(int, text))
    if kind in ("date", "clock") or not text[-1:].isdigit() or text[0].isalpha():
        return text
    return float(text) if "." in text or len(text) > 18 else int(text)


def _with_numbers_joined(text: str, tokens: list[Token]) -> Iterator[Token]:
    """Make one token of `twenty-five`, and tell the ordinal `second` from the unit."""
    index = 0
    while index < len(tokens):
        token, following = tokens[index], tokens[index + 1 : index + 3]
        kinds = [each.kind for each in following]
        if token.kind == "tens":
            hyphen = text[token.end : token.end + 1] == "-" and len(kinds) == 2
            ones = following[hyphen] if following else token
            if text[ones.start : ones.end] == "second":
                ones = Token("ordinal", 2, ones.start, ones.end)
            if (
                ones.kind in ("number", "ordinal")
                and text[ones.start].isalpha()
                and ones.value < 10
            ):
                token = Token(ones.kind, token.value + ones.value, token.start, ones.end)
                index += 1 + hyphen
            else:
                token = Token("number", token.value, token.start, token.end)
        elif text[token.start : token.end] == "second" and _is_ordinal(tokens[:index], kinds):
            token = Token("ordinal", 2, token.start, token.end)
        yield token
        index += 1


def _is_ordinal(before: list[Token], following: list[str]) -> bool:
    last = before[-1].kind if before else ""
    counts = {"weekday", "group", "working", "unit", "last", "of", "month"}
    return last not in ("number", "a") and bool(
        last in ("month", "on", "and")
        or counts.intersection(following[:1])
        or following in (["to", "last"], ["and", "ordinal"], ["and", "last"])
    )


class Cursor:
    """A place in a phrase's tokens. A plural has no place: it says that the phrase recurs."""

    def __init__(self, text: str) -> None:
        self.text, tokens = tokens_of(text)
        self.tokens = [token for token in tokens if token.kind != "plural"]
        self.has_plural = len(tokens) > len(self.tokens)
        self.index = 0

    def take(self, pattern: str, unless: str = "") -> list[Any] | None:
        """Move past the tokens that match, and return their values. Return None if they do not.

        A pattern lists kinds, as in `at? number|a unit:h`. One with `?` may be missing, and its
        value is then None. There is no match if the pattern `unless` follows.
        """
        start, values = self.index, list[Any]()
        for item in pattern.split():
            token = self.tokens[self.index] if self.index < len(self.tokens) else None
            kinds = item.rstrip("?").split("|")
            if token and (token.kind in kinds or f"{token.kind}:{token.value}" in kinds):
                values.append(token.value)
                self.index += 1
            elif item.endswith("?"):
                values.append(None)
            else:
                self.index = start
                return None
        if unless and self.sees(unless):
            self.index = start
            return None
        return values

    def sees(self, pattern: str) -> bool:
        """Say whether the pattern comes next, without moving."""
        start = self.index
        found = self.take(pattern)
        self.index = start
        return found is not None

    def follows(self, *kinds: str) -> bool:
        return self.index > 0 and self.tokens[self.index - 1].kind in kinds

    def span_from(self, index: int) -> tuple[int, int]:
        """Return where in the text the tokens from `index` up to here lie."""
        return self.tokens[index].start, self.tokens[max(index, self.index - 1)].end

    def words_from(self, index: int) -> str:
        return self.text[slice(*self.span_from(index))]

    def replacing(self, index: int, new: str) -> str:
        """Return the text with `new` in place of the tokens from `index` up to here."""
        start, end = self.span_from(index)
        return f"{self.text[:start]}{new}{self.text[end:]}"
