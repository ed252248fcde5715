"""Mends text that was cut in the middle of a character, as JavaScript cuts an emoji.

What is left is half of a UTF-16 surrogate pair. JSON can hold that, but UTF-8 cannot, so strict
parsers refuse the whole document. Here each such half becomes U+FFFD.
"""

import re

# An escaped backslash and a whole pair are matched too, so that no match starts inside them.
_ESCAPE = rb"(?i)\\(?:\\|ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(ud[89a-f][0-9a-f]{2}))"


def mended_json(document: bytes) -> bytes:
    """Replace the escapes of unpaired surrogates in JSON that is yet to be parsed."""
    if rb"\ud" not in document and rb"\uD" not in document:
        return document
    return re.sub(_ESCAPE, lambda escape: rb"\ufffd" if escape[1] else escape[0], document)


def mended_text(text: str) -> str:
    """Join the surrogates in a string that make a pair, and replace the others."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
