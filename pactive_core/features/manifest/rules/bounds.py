"""The limits on a manifest's size, which are checked before it is parsed."""

import re

from pactive_core.errors import LimitExceeded

DEEPEST = 32
_LONGEST_WORD = 10_000
_MOST_TABLES = 250_000
_MOST_VALUES = 1_000_000

# No closing quote is required, so that no attempt fails and the text is scanned only once.
_STRING_OR_COMMENT = "|".join(
    (
        r'"""(?:[^"\\]++|\\[\s\S]|""?(?!"))*+"{0,5}',
        r"'''[\s\S]*?(?:'{3,5}|\Z)",
        r'"(?:[^"\\\n]++|\\.)*+"?',
        r"'[^'\n]*+'?",
        r"#.*+",
    )
)
_TOO_LONG = {
    rf"(?:\.[^.=,\n]*+){{{DEEPEST}}}": f"a key is nested over {DEEPEST} deep",
    rf"\b\w{{{_LONGEST_WORD + 1}}}": f"a key or number has over {_LONGEST_WORD:,} characters",
}


def require_bounded(toml: str) -> None:
    """Raise `LimitExceeded` for a file that is too costly to parse.

    tomllib's work grows with the square of a key's parts. It takes a kilobyte for each table,
    and a hundred bytes for each digit of a number.
    """
    syntax = re.sub(_STRING_OR_COMMENT, lambda text: '"' + "\n" * text[0].count("\n"), toml)
    for marks, most, what in (".[{", _MOST_TABLES, "tables"), ("=,", _MOST_VALUES, "values"):
        if sum(map(syntax.count, marks)) > most:
            raise LimitExceeded(f"it names over {most:,} {what}", "Split it into several files.")
    for pattern, fault in _TOO_LONG.items():
        if found := re.search(pattern, syntax):
            line = syntax.count("\n", 0, found.start()) + 1
            raise LimitExceeded(f"line {line}: {fault}")
