"""Checks of a channel's options."""

import re

from pactive_core import InvalidValue


def base_url(url: str) -> str:
    """Return the option `url` without a final slash, or raise `InvalidValue`."""
    if not re.fullmatch(r"https?://([\w.-]+|\[[\da-fA-F:]+\])(:\d{1,5})?(/[^\s?#]*)?", url):
        raise InvalidValue(
            "the option url must start with http:// or https://, and have no password or query"
        )
    return url.rstrip("/")
