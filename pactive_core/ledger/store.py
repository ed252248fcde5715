"""The one shape of change: lock, catch up, read the clock, decide, append, sync, release."""

from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import partial
from typing import TypeVar

from pactive_core.errors import LedgerError
from pactive_core.ledger import codec
from pactive_core.ledger.append import append, note_torn_line
from pactive_core.ledger.integrity import restore
from pactive_core.ledger.projection import Projection
from pactive_core.ledger.reader import Clock, Reader
from pactive_core.ledger.storage import Storage
from pactive_core.ledger.undo import Undos
from pactive_core.model.change import Change
from pactive_core.model.events.base import Event
from pactive_core.model.schema import Schema

T = TypeVar("T")
Commit = Callable[[Callable[[Change], None]], None]
"""Makes one change, as `Store.change` does."""
Listener = Callable[[Event], object]

_BYTES_BETWEEN_INDEXING = 512 * 1024


class Store(Reader):
    """Changes one ledger. What only reads it is in `Reader`."""

    def __init__(
        self, storage: Storage, schema: Schema, clock: Clock | None, listener: Listener | None
    ) -> None:
        super().__init__(storage, schema, clock)
        self._listener, self._writing = listener, _Writing(storage)
        self.undos = Undos(self._change)
        self.indexer: Callable[[], Callable[[int], None] | None] = lambda: None
        """Returns what calls `advance_index` in a writer's place, if anything does."""

    def change(self, decide: Callable[[Change], T], then: Callable[[], None] | None = None) -> T:
        """Call `decide`, make the events that it records durable, and return its result.

        It runs under the lock, so it starts no program. It may be called twice: on a new ledger,
        and if it asks about history while the index has yet to be built.
        `then` is called once the events are durable, and before any other process can write.
        """
        if self._has_no_ledger():  # A refusal, or a change without events, creates nothing.
            result, events = self.dry_run(lambda change: (decide(change), change.to_append))
            if not events:
                return result
            codec.encode(events)  # This too may refuse.
            with self.writing():
                self.root.create()
        self.undos.flush()
        try:
            return self._change(partial(self._without_long_build, decide), then)
        except _IndexFarBehind:
            self._current_history().prepare()
            return self._change(decide, then)

    def _change(self, decide: Callable[[Change], T], then: Callable[[], None] | None) -> T:
        def write(projection: Projection, appended: list[Event]) -> tuple[T, int, int]:
            start = projection.end
            result = self._decide_and_append(decide, projection, appended)
            end = projection.end
            self._update_local_folder(projection.state)
            if then:
                then()
            return result, start, end

        result, start, end = self._under_lock(write)
        self._keep_index_near(start, end)
        return result

    def _decide_and_append(
        self, decide: Callable[[Change], T], projection: Projection, appended: list[Event]
    ) -> T:
        change = self._begin(projection.state, self.now())
        try:
            torn = note_torn_line(change, projection)
            result = decide(change)
            if change.to_append:
                with self.writing():
                    append(self.storage, projection, change.events, torn)
                appended += change.events
            elif change.events:
                projection.forget()
            projection.save_snapshot_if_due()
        except BaseException:
            if change.events:  # They are in the state already, and perhaps not in the log.
                projection.forget()
            raise
        return result

    def _under_lock(self, work: Callable[[Projection, list[Event]], T]) -> T:
        """Lock, catch up, and call `work` with the projection and a list for appended events.

        The listener gets those once the lock is free, even if a later step has failed.
        """
        appended: list[Event] = []
        try:
            while True:
                with self._mutex:
                    pass  # Another thread's long read must not keep the lock from other processes.
                with self.lock(), self._caught_up(only_if_quick=True) as projection:
                    if projection.is_current and self._make_writable(projection, appended):
                        return work(projection, appended)
                with self._caught_up():
                    pass  # A long replay is done without the lock.
        finally:
            if self._listener:
                for event in appended:
                    self._listener(event)

    def lock(self) -> AbstractContextManager[object]:
        """Take the writers' lock, and return what releases it."""
        with self.writing():
            return self.storage.lock()

    def writing(self) -> "_Writing":
        """Turn an `OSError` into the error to show for a failed write."""
        return self._writing

    # What a change seldom meets: a restored root, an old format, or an index that is behind.

    def close_if_restored(self) -> list[Event]:
        """Make only the change with which a restored root begins, and return its events."""
        if not self.is_restored():
            return []
        return self._under_lock(lambda _, appended: appended)

    def prepare(self) -> None:
        """Do all the long work that a later call may need: replay, upgrade and index."""
        with self._caught_up() as projection:
            is_format_1 = projection.is_format_1
        if is_format_1:
            self._under_lock(lambda *_: None)
        self._current_history().prepare()

    def _make_writable(self, projection: Projection, appended: list[Event]) -> bool:
        """Close and pause a restored root. Upgrade an old log, and return False to read it anew."""
        with self.writing():
            if is_restored := restore.is_restored(self.storage, projection, remember=True):
                self.storage.identity.detach()  # It counts as a copy until `renew`.
                projection.catch_up()
            if projection.is_format_1:
                from pactive_core.ledger.integrity import rewrite  # Each ledger needs it once.

                rewrite.upgrade(self.storage, self.schema)
                return False
            if is_restored:
                close = partial(restore.close, self.storage, self.schema)
                self._decide_and_append(close, projection, appended)
                self.storage.identity.renew(projection.state.seq)
        return True

    def _without_long_build(self, decide: Callable[[Change], T], change: Change) -> T:
        """Call `decide`, but give up if it has to wait long for the index."""
        self._before_long_build = _leave_the_lock
        try:
            return decide(change)
        finally:
            self._before_long_build = None

    def _keep_index_near(self, start: int, end: int) -> None:
        """Now and then, index more than was written, so that no question has much to wait for."""
        if start // _BYTES_BETWEEN_INDEXING < end // _BYTES_BETWEEN_INDEXING:
            (self.indexer() or self.advance_index)(2 * _BYTES_BETWEEN_INDEXING + end - start)

    def advance_index(self, size: int) -> None:
        with suppress(LedgerError, OSError):  # The change stands. A question names the fault.
            self._current_history().advance_index(size)


class _Writing:
    """What `Store.writing` returns. Each change enters it thrice, and a generator is slower."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if isinstance(error, OSError):
            self._storage.require_present()
            raise LedgerError(
                f"cannot write to {self._storage.root.path}: {error.strerror or error}",
                "The ledger is as it was. Free some space or mend the permissions, and try again.",
            ) from error


class _IndexFarBehind(BaseException):
    """Takes a decision out from under the lock. No handler of errors may catch it on its way."""


def _leave_the_lock() -> None:
    raise _IndexFarBehind
