"""Encodes events as lines and decodes them, and says why a line cannot be read."""

import re
from collections.abc import Iterable
from functools import cache, lru_cache, reduce
from operator import or_
from typing import TypeVar, get_args

import msgspec

from pactive_core.errors import InvalidValue, LedgerDamaged, LedgerError, LedgerUnsupported
from pactive_core.ledger import checksum
from pactive_core.model.events.base import Event
from pactive_core.model.events.root import FORMAT, FORMATS, PROTOCOL, Created, SetAside
from pactive_core.model.schema import Schema

T = TypeVar("T")

REPAIR = "See all that is wrong with `pactive ledger verify`, then: pactive ledger repair --confirm"

_FIRST_BYTES = b'{"type":"created","seq":1,'
_TAG = re.compile(rb'{"type":"(\w+)"')
_SHORT_BLOCK_BYTES = 96 * 1024
_NOT_JSON = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
_encoder = msgspec.json.Encoder()


class BadLine(Exception):
    """A line cannot be used. `at` adds its number, which the code that raises does not know."""

    def __init__(self, fault: str, *, newer: bool = False) -> None:
        self.fault = fault
        self.newer = newer

    def at(self, path: str, number: int) -> LedgerError:
        cause = f"line {number} of {path} cannot be used: {self.fault}"
        if self.newer:
            return LedgerUnsupported(cause, f"If a newer pactive wrote it, upgrade. Else: {REPAIR}")
        return LedgerDamaged(cause, REPAIR)


class _Header(msgspec.Struct):
    protocol: object = None
    format: object = None
    type: object = None


@cache
def _types(schema: Schema) -> dict[str, type[Event]]:
    return {each.__struct_config__.tag: each for each in get_args(schema.events)}


@lru_cache
def _decoder(schema: Schema, tags: frozenset[bytes] | None = None) -> msgspec.json.Decoder[Event]:
    """Return a decoder of the events with these tags, or of all, which takes 4 ms to make."""
    types = (kind for tag, kind in _types(schema).items() if tags is None or tag.encode() in tags)
    return msgspec.json.Decoder(reduce(or_, types, Created | SetAside))


def encode(events: Iterable[Event]) -> bytes:
    """Return the events as lines, to which `checksum.seal` has yet to add checksums."""
    try:
        return _encoder.encode_lines(events)
    except UnicodeEncodeError as error:
        raise InvalidValue(f"{error.object[:80]!r} is not valid UTF-8") from None


def decode(schema: Schema, line: bytes) -> Event:
    """Decode one line, with or without its LF, and check its checksum if it has one."""
    line = _checked(line.rstrip(b"\r\n") + b"\n")
    try:
        return _decoder(schema).decode(line)
    except msgspec.ValidationError as error:
        kind = (decode_or_none(line, _Header) or _Header()).type
        if isinstance(kind, str) and kind not in _types(schema):
            raise BadLine(f"unknown event type {kind!r}", newer=True) from None
        raise BadLine(f"it is no event ({error})") from None
    except _NOT_JSON:
        raise BadLine("it is not JSON in UTF-8") from None


def decode_block(schema: Schema, block: bytes) -> list[Event] | None:
    """Decode many whole lines at once, or return None if any of them may be bad."""
    if (is_sealed := checksum.is_sealed(block)) and not checksum.is_intact(block):
        return None
    block = checksum.strip(block)
    tags = frozenset(_TAG.findall(block)) if len(block) < _SHORT_BLOCK_BYTES else None
    try:
        events = _decoder(schema, tags).decode_lines(block)
    except _NOT_JSON:
        return None
    return events if is_sealed or len(events) == block.count(b"\n") else None


def check_follows(line: bytes, tail: bytes) -> None:
    """Raise unless the line was written to continue a log that ends with `tail`."""
    if checksum.follows(line, tail):
        return
    if checksum.is_sealed(line):
        raise BadLine("it was written after another line, so lines are missing or doubled")
    raise BadLine("it does not end in a checksum")


def check_torn(rest: bytes) -> None:
    """Raise if what follows the last LF is a whole line, and so no write that was cut short."""
    if checksum.is_intact(rest[:-1] + b"\n"):
        raise BadLine("its line feed has been changed")


def decode_or_none(content: bytes, kind: type[T]) -> T | None:
    """Decode JSON that may be missing, torn or another program's."""
    try:
        return msgspec.json.decode(content, type=kind)
    except _NOT_JSON:
        return None


def split(block: bytes) -> list[bytes]:
    """Split a block into lines. Only LF ends one: U+2028 and its like are text."""
    return block.split(b"\n")[:-1]


def check_first_line(path: str, line: bytes) -> None:
    """Refuse a file that another program, or a later format, wrote."""
    try:
        header = decode_or_none(_checked(line), _Header) or _Header()
    except BadLine as bad:
        raise bad.at(path, 1) from None
    if header.protocol == PROTOCOL and header.format in FORMATS:
        if header.format == 1 or checksum.is_sealed(line) or not line.endswith(b"\n"):
            return
        raise BadLine("it does not end in a checksum").at(path, 1)
    if _is_newer(header):
        raise LedgerUnsupported(
            f"{path} has the protocol {header.protocol} and format {header.format},"
            f" and this pactive reads {PROTOCOL} format {FORMAT}",
            "Upgrade pactive.",
        )
    torn = not line.endswith(b"\n") and _FIRST_BYTES.startswith(
        line.rstrip(b"\0")[: len(_FIRST_BYTES)]
    )
    if not torn:
        raise LedgerDamaged(
            f"line 1 of {path} does not name {PROTOCOL} format {FORMAT}:"
            " the file is foreign or damaged",
            f"If it is not pactive's, choose another PACTIVE_STATE_DIR. Else: {REPAIR}",
        )


def _checked(line: bytes) -> bytes:
    """Return a line without its checksum, or raise if that does not match."""
    if checksum.is_sealed(line) and not checksum.is_intact(line):
        raise BadLine("it does not match its checksum, so it has been changed")
    return checksum.strip(line)


def _is_newer(header: _Header) -> bool:
    if header.protocol == PROTOCOL:
        return isinstance(header.format, int) and header.format > FORMAT
    name, _, version = str(header.protocol).partition("/")
    return name == "pactive" and version[:1].isdigit()
