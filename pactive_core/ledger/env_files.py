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
            found = entries_in(file.read())
    except OSError as error:
        raise InvalidValue(f"cannot read the env file {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InvalidValue(f"the env file {path} is not saved as UTF-8") from None
    if bad := next((entry for entry in found if entry.name is None), None):
        raise InvalidValue(f"line {bad.line} of the env file {path} is not NAME=value")
    return found


def entries_in(text: str) -> list[Entry]:
    """Importing dotenv takes 10 ms, which each command would pay, so simple files do without."""
    found = []
    for number, line in enumerate(text.split("\n"), 1):
        if line and not (line.startswith("#") and line.isprintable()):
            if (entry := _simple_entry(number, line)) is None:
                return [*_parsed(text)]
            found.append(entry)
    return found


def _simple_entry(number: int, line: str) -> Entry | None:
    name, equals, value = line.removeprefix("export ").partition("=")
    is_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
    inside, special = (value[1:-1], {value[0], "\\"}) if is_quoted else (value, {*" '\"#"})
    if equals and name.isidentifier() and line.isprintable() and special.isdisjoint(inside):
        return Entry(number, name, inside, value.startswith("'"))
    return None


def _parsed(text: str) -> Iterator[Entry]:
    from dotenv.parser import parse_stream

    for name, value, (source, line), is_bad in parse_stream(io.StringIO(text)):
        line += source[: len(source) - len(source.lstrip())].count("\n")
        if is_bad or "\0" in source or (name and (value is None or not name.isidentifier())):
            yield Entry(line, None)
        elif name and value is not None:
            yield Entry(line, name, value, source.partition("=")[2].lstrip().startswith("'"))
