"""Reads the tables of a TOML document, so that an error names the key at fault."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date, datetime, time
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from pactive_core.errors import InvalidValue, UnknownKey
from pactive_core.features.manifest.rules.bounds import DEEPEST
from pactive_core.model.text.limits import checked_name, did_you_mean

T = TypeVar("T", bound=Struct)

_LONGEST_KEY_SHOWN = 100


def key_path(path: str, *keys: str) -> str:
    """Join keys into a dotted TOML path."""
    shown = (key[:_LONGEST_KEY_SHOWN] for key in keys)
    words = (key if re.fullmatch(r"[\w-]+", key, re.ASCII) else f'"{key}"' for key in shown)
    return ".".join(filter(None, (path, *words)))


def key_of_flag(error: InvalidValue) -> str:
    """Return the key of the flag with which an error starts, or nothing."""
    flag = re.match(r"--([\w-]+)", error.cause)
    return camel(flag[1]) if flag else ""


def camel(name: str) -> str:
    return re.sub(r"[-_](\w)", lambda letter: letter[1].upper(), name)


@contextmanager
def at_key(path: str) -> Iterator[None]:
    """Put a key's path before the cause of any `InvalidValue` that is raised inside."""
    try:
        yield
    except InvalidValue as error:
        raise type(error)(f"{path}: {error.cause}", error.next_step) from None


def named_tables(given: object, path: str) -> dict[str, Any]:
    tables: dict[str, Any] = {}
    for key, table in mapping_at(given, path).items():
        with at_key(key_path(path, key)):
            if (name := checked_name(key)) in tables:
                raise InvalidValue("this name is given twice")
        tables[name] = table
    return tables


def table_as(given: object, kind: type[T], path: str) -> T:
    table = mapping_at(given, path)
    require_known(table, kind.__struct_encode_fields__, path)
    # TOML has dates of its own, and people leave them unquoted.
    plain = {
        k: v.isoformat() if isinstance(v, date | datetime | time) else v for k, v in table.items()
    }
    try:
        return msgspec.convert(plain, kind)
    except msgspec.ValidationError as error:
        cause, _, key = str(error).partition(" - at `$.")
        cause = cause.replace("Object missing required field", "it lacks").replace(" | null", "")
        where = f"{path}.{key.rstrip('`')}" if key else path
        raise InvalidValue(f"{where}: {cause[0].lower()}{cause[1:]}") from None


def mapping_at(given: object, path: str) -> Mapping[str, Any]:
    if not isinstance(given, dict):
        raise InvalidValue(f"{path} must be a table, with one pair of brackets: [{path}]")
    return given


def require_storable(value: object, keys: tuple[str, ...]) -> None:
    """Refuse values that TOML allows, but that the ledger or an error message cannot hold."""
    if len(keys) > DEEPEST:
        raise InvalidValue(f"{key_path('', *keys)}: it is nested over {DEEPEST} deep")
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            require_storable(inner, (*keys, str(key)))
    elif isinstance(value, int | float) and not abs(value) < 2**63:  # Also nan.
        raise InvalidValue(f"{key_path('', *keys)}: the number is out of range")


def require_known(table: Mapping[str, Any], known: Sequence[str], path: str) -> None:
    for key in table:
        if key not in known:
            hint = did_you_mean(key[:_LONGEST_KEY_SHOWN], known)
            if key.startswith("task") and not path:
                hint = "Tasks go under their assistant: [assistants.NAME.tasks.TASK]."
            hint = hint or f"The keys there are: {', '.join(known)}."
            raise UnknownKey(f"unknown key {key_path(path, key)}", hint)
