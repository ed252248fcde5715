"""Quotes names for pactive's own lines, so that no name can pass for pactive's words."""

import re

from msgspec import json

# Besides what is not printable, the marks that a reader could take for the closing quote.
_LIKE_A_QUOTE = "\u201c\u201d\u201e\u201f\u2033\u301d\u301e\u301f\uff02"


def quoted(name: str) -> str:
    """Return the name as a JSON string that stays on one line and ends only at its last quote."""
    return "".join(map(_escaped, json.encode(name).decode()))


def as_word(name: str) -> str:
    """Return a name that is one plain word as it is, and any other name quoted."""
    return name if re.fullmatch(r"\w+(-\w+)*", name) else quoted(name)


def _escaped(character: str) -> str:
    if character.isprintable() and character not in _LIKE_A_QUOTE:
        return character
    units = character.encode("utf-16-be").hex(" ", 2).split()
    return "".join(f"\\u{unit}" for unit in units)
