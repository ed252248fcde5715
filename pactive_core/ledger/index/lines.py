"""Reads events by their offsets in the log."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from io import BytesIO
from itertools import accumulate
from typing import NamedTuple

from pactive_core.ledger import codec
from pactive_core.ledger.storage import Log
from pactive_core.model.events.base import Event
from pactive_core.model.schema import Schema

_USUAL_LINE_BYTES = 1024


class LineEnd(NamedTuple):
    """The end of the line `seq`, in a log that has the bytes `tail` before that offset."""

    seq: int
    offset: int
    tail: bytes


class Lines:
    """An open log up to the offset `end`. Each line is checked as it is read.

    `name` is for errors.
    """

    def __init__(self, log: Log, schema: Schema, name: str, last: LineEnd) -> None:
        self.log = log
        self._schema = schema
        self._name = name
        self.end = self.offset_of(last)

    def offset_of(self, end: LineEnd) -> int:
        """Return where a line ends now. An erasure or an upgrade moves it, and keeps its number."""
        if self.log.tail(end.offset) == end.tail:
            return end.offset
        return self.first(lambda event: event.seq > end.seq, 0, self.log.size)

    def first(self, matches: Callable[[Event], bool], start: int, end: int) -> int:
        """Bisect for the offset of the first event that matches, as all later ones must."""

        def start_from(offset: int) -> int:
            return self.next_start(offset - 1) if offset else 0

        def is_past(offset: int) -> bool:
            line = self._rest_of_line(at := start_from(offset))
            return at >= end or not line.endswith(b"\n") or matches(self._decode(at, line))

        return start_from(bisect_left(range(end), True, start, key=is_past))

    def event_at(self, offset: int) -> Event:
        return self._decode(offset, self._rest_of_line(offset))

    def event_numbered(self, seq: int) -> Event | None:
        """Return the event with this `seq`, if the log is that long."""
        offset = self.first(lambda event: event.seq >= seq, 0, self.end)
        return self.event_at(offset) if offset < self.end else None

    def next_start(self, offset: int) -> int:
        """Return where the first line after `offset` starts."""
        return offset + len(self._rest_of_line(offset))

    def events(self, start: int, end: int) -> Iterator[tuple[int, Event]]:
        """Yield in order, each with its offset, the events that start before `end`."""
        for block in self.log.blocks(start) if start < end else ():
            lines = BytesIO(block[: block.find(b"\n", end - start - 1) + 1 or None]).readlines()
            offsets = [*accumulate(map(len, lines), initial=start)]
            events = codec.decode_block(self._schema, block[: offsets[-1] - start])
            yield from zip(offsets, events or map(self._decode, offsets, lines), strict=False)
            if (start := offsets[-1]) >= end:
                return

    def _rest_of_line(self, offset: int) -> bytes:
        size = _USUAL_LINE_BYTES
        while b"\n" not in (chunk := self.log.read(offset, size)) and len(chunk) == size:
            size *= 8
        return chunk[: chunk.find(b"\n") + 1] or chunk

    def _decode(self, offset: int, line: bytes) -> Event:
        try:
            return codec.decode(self._schema, line)
        except codec.BadLine as bad:
            raise bad.at(self._name, self._number_of_line(offset)) from None

    def _number_of_line(self, offset: int) -> int:
        number = 1
        for block in self.log.blocks(0):
            number += block.count(b"\n", 0, offset)
            if (offset := offset - len(block)) <= 0:
                break
        return number
