"""Turns a delivery from GitHub into an event's text.

GitHub never tries a delivery again by itself, so one that is too large is shortened, not refused.
"""

import json
import re
from contextlib import suppress
from urllib.parse import unquote_to_bytes

PAYLOAD_BYTES = 25 * 1024 * 1024
"""GitHub sends none that is larger."""
_FORM = b"payload="
# The items to keep of each list, and the longest string to keep. The first pair that fits is used.
_LIMITS = ((100, 65_536), (20, 10_000), (5, 1_000), (1, 200))


def text_of(event: str, body: bytes, most_bytes: int) -> str:
    """Return the payload under a line with the event's name, which the payload does not have."""
    if body.startswith(_FORM):  # A hook's content type is a form, unless JSON was chosen.
        body = unquote_to_bytes(body.removeprefix(_FORM).replace(b"+", b" "))
    # The name comes from a header, and so is not signed.
    title = f"GitHub event: {event if re.fullmatch('[a-z0-9_]{1,64}', event) else 'unknown'}"
    payload = body.decode(errors="replace")
    if len((text := f"{title}\n{payload}").encode()) <= most_bytes:
        return text
    title += f" (its payload of {len(body):,} bytes"
    with suppress(ValueError, RecursionError):
        parsed = json.loads(payload)
        for items, characters in _LIMITS:
            short = json.dumps(_shortened(parsed, items, characters), ensure_ascii=False)
            encoded = f"{title} is shortened)\n{short}".encode(errors="replace")
            if len(encoded) <= most_bytes:
                return encoded.decode()
    return f"{title} is left out)"


def _shortened(value: object, items: int, characters: int) -> object:
    """Leave out the ends of long lists, and long strings whole: half a secret is not masked."""
    if isinstance(value, dict):
        return {key: _shortened(each, items, characters) for key, each in value.items()}
    if isinstance(value, list):
        rest = [f"[{len(value) - items:,} more left out]"] if len(value) > items else []
        return [_shortened(each, items, characters) for each in value[:items]] + rest
    if isinstance(value, str) and len(value) > characters:
        return f"[{len(value):,} characters left out]"
    return value
