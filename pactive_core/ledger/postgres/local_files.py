"""Reads and writes the small files of a local folder, each at one stroke."""

import os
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
    replace(path, json.encode(record).decode())


def replace(path: str, line: str) -> None:
    os.replace(_draft(path, line), path)
    posix.sync_folder(os.path.dirname(path))


def create(path: str, line: str) -> None:
    """Write the file unless it exists. Of several processes that try at once, the first wins."""
    draft, folder = _draft(path, line), os.path.dirname(path)
    with suppress(FileExistsError):
        os.link(draft, path)
    os.unlink(draft)
    posix.sync_folder(folder)
    posix.sync_folder(os.path.dirname(folder))


def _draft(beside: str, line: str) -> str:
    folder = os.path.dirname(beside)
    path = os.path.join(folder, f"{os.urandom(5).hex()}.new")
    posix.write_synced(path, [f"{line}\n".encode()])
    posix.give_to_owner_of(folder, path)
    return path
