"""The mark: the last claim or reply, kept beside the ledger so that an older backup is noticed."""

import os
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import BinaryIO

import msgspec

from pactive_core.errors import LedgerDamaged
from pactive_core.ledger import codec, posix
from pactive_core.ledger.history import History
from pactive_core.ledger.root import Root, open_private, write_all
from pactive_core.model.events.base import Event
from pactive_core.model.schema import Schema
from pactive_core.model.time.durations import DAY

# One size, within one disk sector: the mark is overwritten in place, whole or not at all.
_SIZE = 512
_EARLY_KEPT = 20


class Mark(msgspec.Struct):
    """A line that the ledger must have, and the time by which anything was last sent."""

    id: str
    seq: int
    at: datetime
    offset: int
    early: tuple[str, ...] = ()
    """The last one-offs that a person sent before their time, which `at` does not cover."""


def write(root: Root, event: Event, offset: int, at: datetime, early: Sequence[str] = ()) -> None:
    """A repair stands in for the claims that it closed."""
    if last := read(root):
        early = (*last.early, *early)
        if last.at - at < DAY:  # The clock may have been set back since.
            at = max(at, last.at)
    assert event.watermark_id
    mark = Mark(event.watermark_id, event.seq, at, offset, tuple(early[-_EARLY_KEPT:]))
    content = msgspec.json.encode(mark)
    with open_private(root.mark, "r+b" if os.path.exists(root.mark) else "w+b") as file:
        before = os.pread(file.fileno(), _SIZE, 0)
        try:
            write_all(file, content.ljust(_SIZE - 1) + b"\n")
            posix.sync(file.fileno())
            if not before:
                posix.sync_folder(root.path)
        except OSError:
            # The claim is about to be taken back, and a mark that outlived it would be damage.
            with suppress(OSError):
                os.pwrite(file.fileno(), before, 0)
                file.truncate(len(before))
            raise


def read(root: Root) -> Mark | None:
    try:
        with open(root.mark, "rb") as file:
            return msgspec.json.decode(file.read(_SIZE), type=Mark)
    except (FileNotFoundError, msgspec.DecodeError, UnicodeDecodeError):
        return None


def check(root: Root, schema: Schema, mark: Mark | None, ledger: BinaryIO | None, end: int) -> None:
    """`mark` must have been read before the ledger was, up to `end`."""
    if mark is None or (ledger and _is_in_place(schema, mark, ledger)):
        return
    history = History(root.ledger, schema, end)
    if any(_is_marked(mark, event) for event in history.mentioning(mark.id)):
        return
    raise LedgerDamaged(
        f"{root.ledger} lacks line {mark.seq} ({mark.id}), and prompts were sent up to"
        f" {mark.at:%Y-%m-%d %H:%M:%S} UTC: it is an older backup, or was cut short",
        "Put the newer ledger back, or go on from this one with: pactive ledger repair --confirm",
    )


def _is_in_place(schema: Schema, mark: Mark, ledger: BinaryIO) -> bool:
    ledger.seek(max(0, mark.offset))
    line = ledger.readline()
    events = codec.decode_block(schema, line) if line.endswith(b"\n") else None
    return any(_is_marked(mark, event) for event in events or ())


def _is_marked(mark: Mark, event: Event) -> bool:
    return (event.watermark_id, event.seq) == (mark.id, mark.seq)
