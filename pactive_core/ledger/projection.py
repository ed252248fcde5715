"""A process's copy of the state, kept level with the ledger."""

import os
import threading
from types import GenericAlias
from typing import BinaryIO

import msgspec

from pactive_core.errors import LedgerDamaged
from pactive_core.ledger import cache, codec, hint, watermark
from pactive_core.ledger.root import Root
from pactive_core.model.events.base import Event
from pactive_core.model.schema import Schema, layout

_TAIL_BYTES = 1024
_LEAST_BYTES_BETWEEN_SNAPSHOTS = 64 * 1024


class Projection:
    """The fold of the ledger up to the byte `end`.

    The ledger only grows, so if the last bytes that were read are still in their place, all
    before them are too. If they are not, the file was replaced, and reading starts again.
    """

    def __init__(self, root: Root, schema: Schema) -> None:
        self._root = root
        self._schema = schema
        self.forget()

    def forget(self) -> None:
        self.state = self._schema.state()
        self.end = 0
        self.size = 0
        """The file's size. What lies past `end` is a torn line."""
        self.identity = ""
        self._tail = b""
        self._note_snapshot(0)

    def catch_up(self) -> None:
        try:
            if not self._is_level():
                try:
                    self._read()
                except LedgerDamaged:
                    # A reader holds no lock, so a writer may have replaced a torn line under it.
                    self.forget()
                    self._read()
        except BaseException:
            self.forget()
            raise

    def appended(self, data: bytes, stat: os.stat_result) -> None:
        """The events in `data`, which the state already has, are now in the ledger."""
        self._advance(data)
        self.size, self.identity = stat.st_size, hint.identity(stat)

    def save_snapshot_if_due(self) -> None:
        """Each one is paid for by the lines since the last, so a write's cost stays flat."""
        due = max(_LEAST_BYTES_BETWEEN_SNAPSHOTS, self._snapshot_size // 8)
        if threading.current_thread() is not threading.main_thread():
            due *= 2  # glibc keeps what a thread frees for that thread, so the main one goes first.
        if self.end - self._snapshot_end >= due or self._has_shrunk():
            try:
                content = msgspec.msgpack.encode((self.end, self._tail, self.state))
            except OverflowError:
                return  # MessagePack has no integers over 64 bits, and an adapter's options may.
            cache.save(self._root, "snapshot", content, layout(self._schema.state))
            self._note_snapshot(len(content))

    def _has_shrunk(self) -> bool:
        """A few lines can end most of a large snapshot, which each command would still load."""
        return self._snapshot_size > _LEAST_BYTES_BETWEEN_SNAPSHOTS and any(
            now < then // 4
            for now, then in zip(self.state.counts(), self._snapshot_counts, strict=True)
        )

    def _note_snapshot(self, size: int) -> None:
        self._snapshot_end, self._snapshot_size = self.end, size
        self._snapshot_counts = self.state.counts()

    def _is_level(self) -> bool:
        try:
            fd = os.open(self._root.ledger, os.O_RDONLY)
        except FileNotFoundError:
            return False
        try:
            return (
                hint.identity(os.fstat(fd)) == self.identity
                and self.size == self.end
                and _ends_with(fd, self.end, self._tail)
            )
        finally:
            os.close(fd)

    def _read(self) -> None:
        last_claim = watermark.read(self._root)
        if not os.path.lexists(self._root.ledger):
            self.forget()
            self.identity = hint.NO_LEDGER
            watermark.check(self._root, self._schema, last_claim, None, 0)
            return
        with open(self._root.ledger, "rb") as file:
            stat = os.fstat(file.fileno())
            if not (self.end and _ends_with(file.fileno(), self.end, self._tail)):
                self._start(file)
            file.seek(self.end)
            for block in codec.blocks(file):
                self._fold(block)
            watermark.check(self._root, self._schema, last_claim, file, self.end)
        self.size, self.identity = stat.st_size, hint.identity(stat)

    def _start(self, file: BinaryIO) -> None:
        self.forget()
        codec.check_first_line(self._root.ledger, file.readline(64 * 1024))
        content = cache.load(self._root, "snapshot", layout(self._schema.state))
        if content is None:
            return
        snapshot_type = GenericAlias(tuple, (int, bytes, self._schema.state))
        try:
            end, tail, state = msgspec.msgpack.decode(content, type=snapshot_type)
        except msgspec.DecodeError:
            return
        if _ends_with(file.fileno(), end, tail):
            self.state, self.end, self._tail = state, end, tail
            self._note_snapshot(len(content))

    def _fold(self, block: bytes) -> None:
        state = self.state
        events = codec.decode_block(self._schema, block) or self._decode_singly(block)
        seq = state.seq
        try:
            for event in events:
                seq += 1
                if event.seq != seq:
                    raise codec.BadLine(f"its seq is {event.seq}, so lines are missing or doubled")
                event.apply(state)
        except KeyError as missing:
            from pactive_core.model.validate import dangling

            raise codec.BadLine(dangling(missing)).at(self._root.ledger, seq) from None
        except codec.BadLine as bad:
            raise bad.at(self._root.ledger, seq) from None
        for event in events if state.follower else events[-1:]:
            state.passed(event)
        self._advance(block)

    def _decode_singly(self, block: bytes) -> list[Event]:
        events: list[Event] = []
        try:
            events.extend(codec.decode(self._schema, line) for line in codec.split(block))
        except codec.BadLine as bad:
            raise bad.at(self._root.ledger, self.state.seq + len(events) + 1) from None
        return events

    def _advance(self, data: bytes) -> None:
        self.end += len(data)
        self._tail = (self._tail + data[-_TAIL_BYTES:])[-_TAIL_BYTES:]


def _ends_with(fd: int, end: int, tail: bytes) -> bool:
    return os.pread(fd, len(tail), end - len(tail)) == tail
