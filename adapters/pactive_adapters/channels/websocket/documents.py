"""Reads the JSON that a service sends into types."""

from typing import Any, TypeVar

import msgspec

from pactive_core.adapter import mended_json

T = TypeVar("T")


class Malformed(ConnectionError):
    """The service sent what its protocol does not allow."""


def parse(document: object, kind: type[T]) -> T:
    """Convert JSON, as text or already decoded. A null counts as a missing field."""
    try:
        if isinstance(document, str):
            document = document.encode()
        if isinstance(document, bytes):
            document = msgspec.json.decode(mended_json(document))
        return msgspec.convert(_without_nulls(document), kind, strict=False)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise Malformed(f"the service sent something unexpected: {error}") from None


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_without_nulls(item) for item in value if item is not None]
    return value
