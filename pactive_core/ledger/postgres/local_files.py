"""Reads and writes the small files of a local folder, each at one stroke."""

from contextlib import suppress
from typing import TypeVar

from msgspec import DecodeError, json

from pactive_core.ledger import posix

T = TypeVar("T")

IDENTITY = "identity"
"""The folder for what says which machine this is, and which ledger. No erasure changes it."""


def read(path: str, kind: type[T]) -> T | None:
    """Return the file's record, or None if it is missing or damaged."""
    with suppress(FileNotFoundError, DecodeError, UnicodeError), open(path, "rb") as file:
        return json.decode(file.read(), type=kind)
    return None


def write(path: str, record: object) -> None:
    posix.replace_file(path, json.encode(record) + b"\n")
