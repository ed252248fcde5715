"""A program's own JSON on a task or an assistant.

It is stored as text, with sorted keys. So no caller shares an object with the state, and a snapshot
keeps any number as it is.
"""

from collections.abc import Mapping
from math import isfinite
from typing import Any

from msgspec import DecodeError, json

from pactive_core.errors import InvalidValue, LimitExceeded
from pactive_core.model.records import Convert, encoded, json_with_texts, loaded

METADATA_BYTES = 16 * 1024
DEEPEST = 16


def stored(given: Mapping[str, Any] | None, masked: Convert) -> str | None:
    """Check metadata, and return it as it is stored. An empty object is the same as none."""
    if not given:
        return None
    try:
        text = encoded(_checked(given, ()))
    except ValueError as error:  # A lone surrogate, or a number of thousands of digits.
        raise InvalidValue(f"the metadata is not JSON: {error}") from None
    if (size := len(text.encode())) > METADATA_BYTES:
        raise LimitExceeded(
            f"the metadata has {size:,} bytes as JSON, and the limit is {METADATA_BYTES:,}",
            "Keep the bulk elsewhere, and store its id.",
        )
    if json_with_texts(text, masked) != text:
        raise InvalidValue(
            f"metadata{_place_of_secret(loaded(text), masked)} holds a secret, or what looks like"
            " one, which would be stored",
            "Keep it elsewhere, and store its id.",
        )
    return text


def _place_of_secret(values: dict[str, Any], masked: Convert) -> str:
    """Return the keys that lead to the first secret. Masking it would break a program's routing."""
    for key, value in values.items():
        if json_with_texts(pair := encoded({key: value}), masked) != pair:
            deeper = _place_of_secret(value, masked) if isinstance(value, dict) else ""
            return f"[{masked(key)!r:.80}]{deeper}"
    return ""


def parsed(text: str, what: str) -> dict[str, Any]:
    """Read metadata that a person typed."""
    try:
        return json.decode(text, type=dict[str, Any])
    except (DecodeError, RecursionError) as error:
        raise InvalidValue(f'{what} takes a JSON object, such as {{"user": 7}}: {error}') from None


def _checked(value: object, path: tuple[object, ...]) -> object:
    """Return a value in JSON's own types. One that would come back as something else is refused."""
    if len(path) > DEEPEST:
        raise LimitExceeded(f"the metadata is nested over {DEEPEST} deep, or holds itself")
    if isinstance(value, Mapping):
        for key in value:
            if not isinstance(key, str):
                raise _not_json(path, f"has a key of the type {type(key).__name__}")
        return {str.__str__(key): _checked(each, (*path, key)) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_checked(each, (*path, at)) for at, each in enumerate(value)]
    return _scalar(value, path)


def _scalar(value: object, path: tuple[object, ...]) -> object:
    if isinstance(value, str):
        return str.__str__(value)  # Of an enum's member, its value.
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int):
        return int(value)
    if not isinstance(value, float):
        raise _not_json(path, f"is of the type {type(value).__name__}")
    if not isfinite(value):
        raise _not_json(path, f"is {value}")
    return float(value)


def _not_json(path: tuple[object, ...], fault: str) -> InvalidValue:
    place = "".join(f"[{key!r:.80}]" for key in path)
    return InvalidValue(
        f"metadata{place} {fault}, which JSON cannot hold",
        "Use text, numbers, booleans, None, lists, and dicts whose keys are text.",
    )
