"""Reads the env files of stored commands. Values are taken as written, and `$NAME` stays text."""

import io
from collections.abc import Iterator
from typing import NamedTuple

from pactive_core.errors import InvalidValue


class Entry(NamedTuple):
    """One `NAME=value`. A line that is anything else has no name."""

    line: int
    name: str | None
    value: str = ""
    is_literal: bool = False
    """Single quotes show that no expansion was meant."""


def read(path: str) -> list[Entry]:
    """The file's entries. Raises `InvalidValue` if any of it cannot be read."""
    try:
        with open(path, encoding="utf-8-sig") as file:
            found = [*entries_in(file.read())]
    except OSError as error:
        raise InvalidValue(f"cannot read the env file {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InvalidValue(f"the env file {path} is not saved as UTF-8") from None
    if bad := next((entry for entry in found if entry.name is None), None):
        raise InvalidValue(f"line {bad.line} of the env file {path} is not NAME=value")
    return found


def entries_in(text: str) -> Iterator[Entry]:
    """The entries of a file's text, and its lines that are at fault."""
    from dotenv.parser import parse_stream

    for name, value, (source, line), is_bad in parse_stream(io.StringIO(text)):
        line += source[: len(source) - len(source.lstrip())].count("\n")
        if is_bad or "\0" in source or (name and (value is None or not name.isidentifier())):
            yield Entry(line, None)
        elif name and value is not None:
            yield Entry(line, name, value, source.partition("=")[2].lstrip().startswith("'"))
