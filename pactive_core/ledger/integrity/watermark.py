"""The watermark: the last send, kept beside the ledger to expose an older backup."""

from collections.abc import Sequence
from datetime import datetime

import msgspec
from msgspec.structs import replace

from pactive_core.errors import LedgerDamaged
from pactive_core.ledger import codec
from pactive_core.ledger.storage import Log, Storage
from pactive_core.model.events.base import Event
from pactive_core.model.schema import Schema
from pactive_core.model.time.durations import DAY

_EARLY_KEPT = 20


class Mark(msgspec.Struct):
    """A line that the ledger must have, and the time by which anything was last sent."""

    id: str
    seq: int
    at: datetime
    offset: int
    early: tuple[str, ...] = ()
    """The last one-offs that a person sent before their time, which `at` does not cover."""


def encode(
    last: Mark | None, event: Event, offset: int, at: datetime, early: Sequence[str] = ()
) -> bytes:
    """Return the watermark that follows `last`. A repair stands in for the claims it closed."""
    if last:
        early = (*last.early, *early)
        if last.at - at < DAY:  # The clock may have been set back since.
            at = max(at, last.at)
    assert event.watermark_id
    mark = Mark(event.watermark_id, event.seq, at, offset, tuple(early[-_EARLY_KEPT:]))
    return msgspec.json.encode(mark)


def read(storage: Storage) -> Mark | None:
    return decode(storage.read_watermark() or b"")


def decode(content: bytes) -> Mark | None:
    return codec.decode_or_none(content, Mark)


def check(storage: Storage, schema: Schema, mark: Mark | None, log: Log) -> None:
    """Raise if the log lacks the marked line. Read `mark` before the log."""
    if mark and _offset_of(schema, mark, log) is None:
        raise LedgerDamaged(
            f"{storage.name} lacks line {mark.seq} ({mark.id}), and prompts were sent up to"
            f" {mark.at:%Y-%m-%d %H:%M:%S} UTC: it is an older backup, or was cut short",
            "Put the newer ledger back, or go on from this one with:"
            " pactive ledger repair --confirm",
        )


def follow_its_line(storage: Storage, schema: Schema) -> None:
    """Update the watermark's offset after a rewrite of the log, so that no reader has to search."""
    mark = read(storage)
    with storage.open_log() as log:
        if mark and (offset := _offset_of(schema, mark, log)) not in (None, mark.offset):
            storage.write_watermark(msgspec.json.encode(replace(mark, offset=offset)))


def _offset_of(schema: Schema, mark: Mark, log: Log) -> int | None:
    """Return where the marked line starts: at its offset, or elsewhere after a rewrite."""
    block = next(log.blocks(max(0, mark.offset)), b"")
    if _is_marked(schema, mark, block[: block.find(b"\n") + 1]):
        return mark.offset
    start, word = 0, msgspec.json.encode(mark.id)
    for block in log.blocks(0):
        for line in codec.split(block) if word in block else ():
            if word in line and _is_marked(schema, mark, line):
                return start + block.index(line)
        start += len(block)
    return None


def _is_marked(schema: Schema, mark: Mark, line: bytes) -> bool:
    events = codec.decode_block(schema, line.rstrip(b"\r\n") + b"\n") or ()
    return any((event.watermark_id, event.seq) == (mark.id, mark.seq) for event in events)
