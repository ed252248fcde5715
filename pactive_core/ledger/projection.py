"""A process's copy of the state, kept up to date with the ledger."""

import threading
from contextlib import closing, suppress
from operator import lt
from types import GenericAlias

import msgspec

from pactive_core.errors import LedgerDamaged
from pactive_core.ledger import cache, checksum, codec
from pactive_core.ledger.integrity import watermark
from pactive_core.ledger.storage import TAIL_BYTES, Log, LogReplaced, Storage
from pactive_core.model.events.base import Event
from pactive_core.model.schema import Schema, layout

LONG_BYTES = 8 * 1024 * 1024
"""Replaying or rewriting this much of the log takes long enough for a person to notice."""

_LEAST_BYTES_BETWEEN_SNAPSHOTS = 256 * 1024
"""Folding this much takes less time than saving one snapshot."""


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
        self.is_current = False
        """Whether the last `catch_up` reached the end of the log."""
        self.tail = b""
        """The last bytes before `end`."""
        self._checked_mark: bytes | None = None
        """A watermark whose line lies before `end`, which spares reading that line again."""
        self._note_snapshot(0)

    @property
    def is_format_1(self) -> bool:
        return bool(self.tail) and not checksum.is_sealed(self.tail)

    def catch_up(self, *, only_if_quick: bool = False) -> None:
        """Fold the lines that are new. After any error the next call starts afresh."""
        try:
            try:
                self.is_current = self._is_caught_up() or self._read(only_if_quick)
            except (LedgerDamaged, LogReplaced):
                # A reader holds no lock, so a writer may have replaced a torn line under it.
                self.forget()
                self.is_current = self._read(only_if_quick)
        except BaseException:
            self.forget()
            raise

    def appended(self, data: bytes, version: str, mark: bytes | None = None) -> None:
        """Note that `data`, whose events the state already has, is now in the ledger."""
        self._advance(data)
        self.size, self.version = self.end, version
        self._checked_mark = mark or self._checked_mark

    def save_snapshot_if_due(self) -> None:
        """Save a snapshot once enough lines have paid for it. The caller has the writers' lock."""
        if self._pays_for_a_snapshot(self.end - self._snapshot_end) or self._has_shrunk():
            self._save_snapshot()

    def _pays_for_a_snapshot(self, folded: int) -> bool:
        """Weigh bytes of the log against the snapshot's size, so that a write's cost stays flat."""
        due = max(_LEAST_BYTES_BETWEEN_SNAPSHOTS, self._snapshot_size // 8)
        if folded >= due and threading.current_thread() is not threading.main_thread():
            due *= 2  # glibc keeps what a thread frees for that thread, so the main one goes first.
        return folded >= due

    def _save_snapshot(self) -> None:
        try:
            content = msgspec.msgpack.encode((self.end, self.tail, self.state))
        except OverflowError:
            return  # MessagePack has no integers over 64 bits, and an adapter's options may.
        cache.save(self._storage.root, "snapshot", content, layout(self._schema.state))
        self._note_snapshot(len(content))

    def _save_as_a_reader(self) -> None:
        """Save a snapshot if the writers' lock is free, and the log still has what was folded.

        An erasure replaces the log and clears the caches under that lock, so its text stays gone.
        """
        storage = self._storage
        with suppress(OSError):
            if cache.readers_may_save(storage.root) and (lock := storage.try_lock()):
                with lock, storage.open_log() as log:
                    if log.tail(self.end) == self.tail:
                        self._save_snapshot()

    def _has_shrunk(self) -> bool:
        """Return whether most of a large snapshot is gone, which each command would still load."""
        is_large = self._snapshot_size > _LEAST_BYTES_BETWEEN_SNAPSHOTS
        return is_large and any(map(lt, self.state.counts(), self._quarter_counts))

    def _note_snapshot(self, size: int) -> None:
        self._snapshot_end, self._snapshot_size = self.end, size
        self._quarter_counts = [count // 4 for count in self.state.counts()]

    def _is_caught_up(self) -> bool:
        if not self.end:
            return False  # An empty log is checked against the watermark each time.
        with self._storage.open_log() as log:
            is_unchanged = log.version == self.version and log.size == self.end
            return is_unchanged and log.tail(self.end) == self.tail

    def _read(self, only_if_quick: bool) -> bool:
        storage, mark = self._storage, (self._storage.read_watermark() or b"").rstrip()
        with storage.open_log() as log:
            if not (self.end and log.tail(self.end) == self.tail):
                self._start(log)
            start = self.end
            if log.size - start < LONG_BYTES:
                for block in log.blocks(start):
                    self._fold(block)
                if self._pays_for_a_snapshot(self.end - start):
                    self._save_as_a_reader()
            elif only_if_quick and next(log.blocks(start), None):  # Not only a long torn line.
                return False
            else:
                self._replay(log)
            try:
                codec.check_torn(log.read(self.end, max(0, log.size - self.end)))
            except codec.BadLine as bad:
                raise bad.at(storage.name, self.state.seq + 1) from None
            if mark != self._checked_mark:
                watermark.check(storage, self._schema, watermark.decode(mark), log)
        self.size, self.version, self._checked_mark = log.size, log.version, mark
        return True

    def _replay(self, log: Log) -> None:
        """Fold much of the log, one process at a time, and save snapshots on the way."""
        from pactive_core.ledger.progress import Work
        from pactive_core.ledger.replay_lock import ReplayLock

        work = Work(self._storage, "rebuilding the state", log.size)
        with work, closing(ReplayLock(self._storage.root)) as lock:
            lock.wait(work)
            lock.reached(self.end)
            self._load_snapshot(log)
            for block in log.blocks(self.end):
                self._fold(block)
                work.reached(self.end)
                lock.reached(self.end)
                if self.end - self._snapshot_end >= max(LONG_BYTES, 8 * self._snapshot_size):
                    self._save_as_a_reader()
            if self._pays_for_a_snapshot(self.end - self._snapshot_end):
                self._save_as_a_reader()

    def _start(self, log: Log) -> None:
        self.forget()
        codec.check_first_line(self._storage.name, log.first_line())
        self._load_snapshot(log)

    def _load_snapshot(self, log: Log) -> None:
        """Go on from the stored snapshot, if it is of this log and further on."""
        content = cache.load(self._storage.root, "snapshot", layout(self._schema.state))
        if content is None:
            return
        snapshot_type = GenericAlias(tuple, (int, bytes, self._schema.state))
        try:
            end, tail, state = msgspec.msgpack.decode(content, type=snapshot_type)
        except msgspec.DecodeError:
            return
        if end > self.end and log.tail(end) == tail:
            self.state, self.end, self.tail = state, end, tail
            self._note_snapshot(len(content))

    def _fold(self, block: bytes) -> None:
        state = self.state
        events = checksum.follows(block, self.tail) and codec.decode_block(self._schema, block)
        events = events or self._decode_singly(block)
        seq, last = state.seq, None if state.indexes else events[-1]
        try:
            for seq, event in enumerate(events, state.seq + 1):
                if event.seq != seq:
                    raise codec.BadLine(f"its seq is {event.seq}, so lines are missing or doubled")
                if last is None or event is last or (event.actor and event.actor.run_id):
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
