"""The two kinds of frozen struct: what the ledger stores, and what callers are given."""

from collections.abc import Callable
from datetime import datetime
from functools import cache
from typing import Annotated, Any, TypeVar

from msgspec import Meta, Struct, json
from msgspec.structs import fields, replace

from pactive_core.model.plain import Plain

Instant = Annotated[datetime, Meta(tz=True)]
Convert = Callable[[str], str]

ERASED = "[erased]"
"""What `ledger erase` leaves in the place of a text."""


class Record(
    Struct,
    Plain,
    frozen=True,
    rename="camel",
    omit_defaults=True,
    forbid_unknown_fields=True,
    gc=False,
):
    """A struct in the ledger. Unknown keys are refused, since skipping one could lose a limit."""


class View(Struct, Plain, frozen=True, rename="camel", gc=False):
    """A struct that callers are given. Its JSON always has every key."""


R = TypeVar("R", bound=Record)

# The fields by which things are looked up, besides those named `*_id`. They are kept exactly, and
# a secret in one is dealt with where it enters. Outside events (`heard`) are masked there too.
_KEYS = frozenset(
    {
        *("name", "slug", "tags", "supersedes", "thread", "subject", "key", "reason", "notes"),
        *("answer_of", "retry_of", "awaits", "room", "heard", "sender", "senders", "owner_rooms"),
        *("file", "original", "folder", "scope", "holder", "host", "pane", "sha256"),
        *("protocol", "timezone", "when", "revived", "selector", "runs", "answers", "ended"),
        *("worktree", "repository", "project", "repeats", "cursor", "elsewhere"),
    }
)


def loaded(metadata: str | None) -> dict[str, Any]:
    """Return stored metadata as a new dict."""
    return json.decode(metadata) if metadata else {}


def has_erased_text(*records: object) -> bool:
    """Return whether an erasure has changed any text of these records, a command's too."""
    return ERASED.encode() in json.encode(records)


def with_texts(record: R, convert: Convert, but: frozenset[str] = frozenset()) -> R:
    """Return the record with `convert` applied to its free text, as any new string field is."""
    for name in _text_fields(type(record)):
        if name in but or not (old := getattr(record, name)):
            continue
        if isinstance(old, Record):
            new: object = with_texts(old, convert, but)
        elif name == "metadata":
            new = json_with_texts(old, convert)
        else:
            new = convert(old) if isinstance(old, str) else tuple(map(convert, old))
        if new != old:
            record = replace(record, **{name: new})
    return record


def with_strings(value: Any, convert: Convert) -> Any:
    """Return nested dicts, lists and tuples with `convert` applied to each string but the keys."""
    if isinstance(value, dict):
        return {key: with_strings(each, convert) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(with_strings(each, convert) for each in value)
    return convert(value) if isinstance(value, str) else value


def json_with_texts(text: str, convert: Convert) -> str:
    """Mask or erase the keys, strings and numbers of stored metadata, which stays JSON."""
    old = loaded(text)
    new = _converted(old, convert)
    return text if new == old else encoded(new)


def encoded(value: object) -> str:
    """Return metadata as it is stored."""
    return json.encode(value, order="sorted").decode()


def _converted(value: Any, convert: Convert, key: str = "") -> Any:
    if isinstance(value, dict):
        pairs = ((convert(name), each) for name, each in value.items())
        return {k: ERASED if k == ERASED else _converted(each, convert, k) for k, each in pairs}
    if isinstance(value, list):
        return [_converted(each, convert, key) for each in value]
    if value is None or isinstance(value, bool):
        return value
    text = convert(str(value))
    before = f'"{key}": "'  # Some secrets are known only by the name before them.
    pair = convert(f'{before}{text}"')
    if pair.startswith(before) and pair.endswith('"'):
        text = pair[len(before) : -1]
    return value if text == str(value) else text


@cache
def _text_fields(kind: type[Record]) -> tuple[str, ...]:
    return tuple(
        field.name
        for field in fields(kind)
        if not (field.name in _KEYS or field.name.endswith("_id"))
        and (
            field.type in (str, str | None, tuple[str, ...])
            or (isinstance(field.type, type) and issubclass(field.type, Record))
        )
    )
