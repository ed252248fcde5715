"""A process's copy of the state, kept up to date with the ledger."""

import threading
from types import GenericAlias

import msgspec

from pactive_core.errors import LedgerDamaged
from pactive_core.ledger import cache, checksum, codec, progress, watermark
from pactive_core.ledger.storage import TAIL_BYTES, Log, Storage
from pactive_core.model.events.base import Event
from pactive_core.model.schema import Schema, layout

_LEAST_BYTES_BETWEEN_SNAPSHOTS = 64 * 1024


class Projection:
    """The fold of the ledger up to the byte `end`. If the log is replaced, it starts again."""

    def __init__(self, storage: Storage, schema: Schema) -> None:
        self._storage = storage
        self._schema = schema
        self.forget()

    def forget(self) -> None:
        self.state = self._schema.state()
        self.end = 0
        self.size = 0
        """The log's size. What lies past `end` is a torn line."""
        self.version = ""
        self.tail = b""
        """The last bytes before `end`."""
        self._note_snapshot(0)

    @property
    def is_format_1(self) -> bool:
        return bool(self.tail) and not checksum.is_sealed(self.tail)

    def catch_up(self) -> None:
        """Fold the lines that are new. After any error the next call starts afresh."""
        try:
            if not self._is_caught_up():
                try:
                    self._read()
                except LedgerDamaged:
                    # A reader holds no lock, so a writer may have replaced a torn line under it.
                    self.forget()
                    self._read()
        except BaseException:
            self.forget()
            raise

    def appended(self, data: bytes, version: str) -> None:
        """Note that `data`, whose events the state already has, is now in the ledger."""
        self._advance(data)
        self.size, self.version = self.end, version

    def save_snapshot_if_due(self) -> None:
        """Save a snapshot once enough lines have paid for it, so a write's cost stays flat."""
        due = max(_LEAST_BYTES_BETWEEN_SNAPSHOTS, self._snapshot_size // 8)
        if threading.current_thread() is not threading.main_thread():
            due *= 2  # glibc keeps what a thread frees for that thread, so the main one goes first.
        if self.end - self._snapshot_end >= due or self._has_shrunk():
            try:
                content = msgspec.msgpack.encode((self.end, self.tail, self.state))
            except OverflowError:
                return  # MessagePack has no integers over 64 bits, and an adapter's options may.
            cache.save(self._storage.root, "snapshot", content, layout(self._schema.state))
            self._note_snapshot(len(content))

    def _has_shrunk(self) -> bool:
        """Return whether most of a large snapshot is gone, which each command would still load."""
        return self._snapshot_size > _LEAST_BYTES_BETWEEN_SNAPSHOTS and any(
            now < then // 4
            for now, then in zip(self.state.counts(), self._snapshot_counts, strict=True)
        )

    def _note_snapshot(self, size: int) -> None:
        self._snapshot_end, self._snapshot_size = self.end, size
        self._snapshot_counts = self.state.counts()

    def _is_caught_up(self) -> bool:
        if not self.end:
            return False  # An empty log is checked against the watermark each time.
        with self._storage.open_log() as log:
            is_unchanged = log.version == self.version and log.size == self.end
            return is_unchanged and log.tail(self.end) == self.tail

    def _read(self) -> None:
        storage, mark = self._storage, watermark.read(self._storage)
        with storage.open_log() as log:
            if not (self.end and log.tail(self.end) == self.tail):
                self._start(log)
            for block in progress.blocks(storage, log, self.end, "rebuilding the state"):
                self._fold(block)
            try:
                codec.check_torn(log.read(self.end, max(0, log.size - self.end)))
            except codec.BadLine as bad:
                raise bad.at(storage.name, self.state.seq + 1) from None
            watermark.check(storage, self._schema, mark, log)
        self.size, self.version = log.size, log.version

    def _start(self, log: Log) -> None:
        self.forget()
        codec.check_first_line(self._storage.name, log.first_line())
        content = cache.load(self._storage.root, "snapshot", layout(self._schema.state))
        if content is None:
            return
        snapshot_type = GenericAlias(tuple, (int, bytes, self._schema.state))
        try:
            end, tail, state = msgspec.msgpack.decode(content, type=snapshot_type)
        except msgspec.DecodeError:
            return
        if log.tail(end) == tail:
            self.state, self.end, self.tail = state, end, tail
            self._note_snapshot(len(content))

    def _fold(self, block: bytes) -> None:
        state = self.state
        events = checksum.follows(block, self.tail) and codec.decode_block(self._schema, block)
        events = events or self._decode_singly(block)
        seq, last = state.seq, None if state.queue_index else events[-1]
        try:
            for seq, event in enumerate(events, state.seq + 1):
                if event.seq != seq:
                    raise codec.BadLine(f"its seq is {event.seq}, so lines are missing or doubled")
                if last is None or event is last:
                    state.fold(event)
                else:
                    event.apply(state)  # The rest of `fold` would slow a replay by an eighth.
        except KeyError as missing:
            from pactive_core.model.validate import dangling

            raise codec.BadLine(dangling(missing)).at(self._storage.name, seq) from None
        except codec.BadLine as bad:
            raise bad.at(self._storage.name, seq) from None
        self._advance(block)

    def _decode_singly(self, block: bytes) -> list[Event]:
        events: list[Event] = []
        before = self.tail
        try:
            for line in codec.split(block):
                event = codec.decode(self._schema, line)
                codec.check_follows(line + b"\n", before)
                events.append(event)
                before = line + b"\n"
        except codec.BadLine as bad:
            raise bad.at(self._storage.name, self.state.seq + len(events) + 1) from None
        return events

    def _advance(self, data: bytes) -> None:
        self.end += len(data)
        self.tail = (self.tail + data[-TAIL_BYTES:])[-TAIL_BYTES:]
