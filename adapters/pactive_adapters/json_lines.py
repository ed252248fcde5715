"""Decodes the JSON that a host prints or saves."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import msgspec

from pactive_core.adapter import mended_json

T = TypeVar("T")

_decoder_of: Callable[[Any], msgspec.json.Decoder[Any]] = cache(msgspec.json.Decoder)


def decoded(line: bytes, kind: type[T]) -> T | None:
    """Return the line as that type, or None if it is something else. Hosts may print anything."""
    try:
        value: T = _decoder_of(kind).decode(mended_json(line))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None
    return value
