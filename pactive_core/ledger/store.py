"""The one shape of change: lock, catch up, read the clock, decide, append, sync, release."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import UTC, datetime
from functools import cached_property, partial
from typing import TYPE_CHECKING, TypeVar

from pactive_core.errors import InvalidValue, LedgerError, PactiveError
from pactive_core.ledger import cache, checksum, codec, posix, restore, watermark
from pactive_core.ledger.projection import LONG_BYTES, Projection
from pactive_core.ledger.root import NO_LEDGER
from pactive_core.ledger.storage import Storage, unreadable
from pactive_core.model.change import Change, Uptime
from pactive_core.model.clock import LastTicks, follow_clock, has_moved, was_set_back
from pactive_core.model.events.base import Event
from pactive_core.model.events.root import FORMAT, PROTOCOL, Created, Paused, Restored, SetAside
from pactive_core.model.events.runs import Claimed
from pactive_core.model.events.sessions import Session
from pactive_core.model.schema import Schema
from pactive_core.model.state import State
from pactive_core.model.time.zones import checked_zone, unambiguous_zone

if TYPE_CHECKING:
    from pactive_core.ledger.history import History
    from pactive_core.ledger.index.index import Index
    from pactive_core.ledger.known_secrets import KnownSecrets
    from pactive_core.ledger.liveness import Liveness

T = TypeVar("T")
Clock = Callable[[], datetime]
Commit = Callable[[Callable[[Change], None]], None]
"""Makes one change, as `Store.change` does."""
Listener = Callable[[Event], object]

_ID_CHARACTERS = b"0123456789abcdefghjkmnpqrstvwxyz" * 8
_BYTES_BETWEEN_INDEXING = 512 * 1024


class _IndexFarBehind(BaseException):
    """Takes a decision out from under the lock. No handler of errors may catch it on its way."""


def random_text(length: int) -> str:
    return os.urandom(length).translate(_ID_CHARACTERS).decode()


def _refuse_long_build() -> None:
    raise _IndexFarBehind


def _allow_long_build() -> None:
    pass


def begin_ledger(change: Change) -> None:
    """Record a ledger's first line, with the machine's time zone, or UTC if that has no name."""
    import tzlocal

    try:
        zone = checked_zone(unambiguous_zone(tzlocal.get_localzone_name() or "UTC"))
    except (InvalidValue, LookupError, ValueError):
        zone = "UTC"  # `status` warns if that is not the machine's time.
    change.record(Created, protocol=PROTOCOL, format=FORMAT, timezone=zone)


class Store:
    """Reads and changes one ledger. Threads may share it, and a forked child may go on with it."""

    _pid: int
    _before_long_build: Callable[[], None]
    _index: "Index | None"
    _secrets: "KnownSecrets | None"

    def __init__(
        self, storage: Storage, schema: Schema, clock: Clock | None, listener: Listener | None
    ) -> None:
        self.storage = storage
        self.root = storage.root
        self.schema = schema
        self.hooks = schema.hooks
        self._clock = clock
        self._listener = listener
        self._start_in_this_process()

    @cached_property
    def liveness(self) -> "Liveness":
        """Which processes are alive."""
        from pactive_core.ledger.liveness import Liveness  # Most commands never ask.

        return Liveness(self.storage)

    def now(self) -> datetime:
        if self._clock is None:
            return datetime.now(UTC)
        now = self._clock()
        if now.tzinfo is None:
            raise InvalidValue("the clock must return an aware datetime")
        return now.astimezone(UTC)

    def uptime(self) -> Uptime:
        """Return the machine's uptime, or what a program's own clock says of it, if anything."""
        if self._clock is None:
            awake = posix.awake_seconds()
            return Uptime(round(awake, 3), round(awake + posix.suspended_seconds(), 3))
        return getattr(self._clock, "uptime", Uptime)()

    def clock_was_set_back(self) -> bool:
        """Whether the next change will record a step back of the clock."""
        with self._caught_up() as projection:
            return was_set_back(projection.state, self.now())

    def stamp(self, of: str) -> None:
        """Note the time of a `tick` or a `take`, which may leave no trace in the ledger."""
        self.root.touch_stamp(self.now().timestamp(), of)

    def stamps(self) -> LastTicks:
        times = self.root.stamp("tick"), self.root.stamp("take")
        return LastTicks(*(None if at is None else datetime.fromtimestamp(at, UTC) for at in times))

    @property
    def secrets(self) -> "KnownSecrets":
        """The secrets to mask in text that is cut or stored. Inside a change, use `Change.mask`."""
        if self._pid != os.getpid():
            self._start_in_this_process()
        with self._mutex:
            if self._secrets is None:
                from pactive_core.ledger.known_secrets import KnownSecrets

                self._secrets = KnownSecrets(self._env_files)
            return self._secrets

    @property
    def history(self) -> "History":
        """The events up to the current state. Ask inside `read`, `dry_run` or `change`."""
        from pactive_core.ledger.history import History  # Most commands never ask.
        from pactive_core.ledger.index.index import Index

        self._index = self._index or Index(self.storage)
        end, runs = self._projection.end, self._projection.state.runs
        return History(self.storage, self.schema, self._index, end, runs, self._before_long_build)

    @contextmanager
    def read(self) -> Iterator[tuple[State, datetime]]:
        """Yield the state and the time, to look at. This waits for no writer, and records nothing.

        A restored root shows as paused already, though only its first change will record that.
        """
        with self._caught_up() as projection:
            is_restored = restore.is_restored(self.storage, projection)
            state, now, uptime = projection.state, self.now(), self.uptime()
            if is_restored:
                change = self._begin(state.copy(), now)
                change.record(Paused)
                change.record(Restored)
                state = change.state
            elif state.seq == 0 or has_moved(state, now, uptime) or self._dead_sessions(state):
                state = self._begin(state.copy(), now).state
            yield state, now

    def dry_run(self, decide: Callable[[Change], T]) -> T:
        """Decide on a copy of the state, and write nothing."""
        with self._caught_up() as projection:
            is_restored = restore.is_restored(self.storage, projection)
            change = self._begin(projection.state.copy(), self.now())
            if is_restored:
                restore.close(self.storage, self.schema, change)
            return decide(change)

    def change(self, decide: Callable[[Change], T], then: Callable[[], None] | None = None) -> T:
        """Call `decide`, make the events that it records durable, and return its result.

        It runs under the lock, so it starts no program. It may be called twice: on a new ledger,
        and if it asks about history while the index has yet to be built.
        A restored root is first closed and paused, in a change of its own.
        `then` is called once the events are durable, and before any other process can write.
        """
        if self._pid != os.getpid() or not self._projection.end:
            with self._caught_up() as projection:  # Replay before others have to wait for it.
                is_new = projection.version == NO_LEDGER
            if is_new:
                result, events = self.dry_run(lambda change: (decide(change), change.to_append))
                if not events:
                    return result
                codec.encode(events)  # This too may refuse, and a refusal creates nothing.
                with self.writing():
                    self.root.create()
        attempt = partial(self._change_under_lock, decide, then)
        with self._telling_the_listener() as appended:
            try:
                result, start, end = attempt(_refuse_long_build, appended)
            except _IndexFarBehind:
                self._current_history().prepare()
                result, start, end = attempt(_allow_long_build, appended)
        self._keep_index_near(start, end)
        return result

    def is_restored(self) -> bool:
        """Whether the root was restored or copied, and has had no change since."""
        with self._caught_up() as projection:
            return restore.is_restored(self.storage, projection)

    def close_if_restored(self) -> list[Event]:
        """Make only the change with which a restored root begins, and return its events."""
        with self._telling_the_listener() as appended:
            if self.is_restored():
                with self._locked() as projection:
                    appended += self._close_if_restored(projection)
        return appended

    def is_ready(self) -> bool:
        """Whether a change can be made without a long replay or rewrite, here or elsewhere."""
        if self.storage.has_long_writer():
            return False
        with self._caught_up(only_if_quick=True) as projection:
            needs_long_upgrade = projection.is_format_1 and projection.end >= LONG_BYTES
            return projection.is_current and not needs_long_upgrade

    def prepare(self) -> None:
        """Do all the long work that a later call may need: replay, upgrade and index."""
        with self._caught_up() as projection:
            is_format_1 = projection.is_format_1
        if is_format_1:
            with self._telling_the_listener() as appended, self._locked() as projection:
                appended += self._close_if_restored(projection)
        self._current_history().prepare()

    def forget(self) -> None:
        """Have the next call read the ledger anew."""
        with self._caught_up() as projection:
            projection.forget()

    def leave_hint(self, wake: Callable[[State, datetime], float]) -> None:
        """Let ticks stop early until the time that `wake` gives, or the next write."""
        with self._caught_up() as projection:
            state, now = projection.state, self.now()
            if projection.size == projection.end and not has_moved(state, now, self.uptime()):
                cache.leave_hint(self.root, projection.version, now.timestamp(), wake(state, now))

    def lock(self) -> AbstractContextManager[object]:
        """Take the writers' lock, and return what releases it."""
        with self.writing():
            return self.storage.lock()

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Turn an `OSError` into the error to show for a failed write."""
        try:
            yield
        except OSError as error:
            self.storage.require_present()
            raise LedgerError(
                f"cannot write to {self.root.path}: {error.strerror or error}",
                "The ledger is as it was. Free some space or mend the permissions, and try again.",
            ) from error

    @contextmanager
    def _locked(self) -> Iterator[Projection]:
        """Take the lock, and upgrade a log that was not restored. No long replay holds the lock."""
        while True:
            with self.lock(), self._caught_up(only_if_quick=True) as projection:
                if projection.is_current:
                    if not projection.is_format_1 or restore.is_restored(self.storage, projection):
                        yield projection
                        return
                    self._upgrade()
            with self._caught_up():
                pass

    @contextmanager
    def _caught_up(self, *, only_if_quick: bool = False) -> Iterator[Projection]:
        if self._pid != os.getpid():
            self._start_in_this_process()
        with self._mutex:
            try:
                try:
                    self._projection.catch_up(only_if_quick=only_if_quick)
                except OSError as error:
                    raise unreadable(self.storage, error) from error
                yield self._projection
            except PactiveError:
                raise
            except Exception:
                self._raise_if_damaged()
                raise

    @contextmanager
    def _telling_the_listener(self) -> Iterator[list[Event]]:
        """Yield a list for appended events. The listener gets them even if a later step fails."""
        appended: list[Event] = []
        try:
            yield appended
        finally:
            if self._listener:
                for event in appended:
                    self._listener(event)

    def _change_under_lock(
        self,
        decide: Callable[[Change], T],
        then: Callable[[], None] | None,
        before_long_build: Callable[[], None],
        appended: list[Event],
    ) -> tuple[T, int, int]:
        """Add the new events to `appended`. Return the result, and where they start and end."""
        with self._locked() as projection:
            appended += self._close_if_restored(projection)
            start, self._before_long_build = projection.end, before_long_build
            try:
                result, events = self._decide_and_append(projection, decide)
            finally:
                self._before_long_build = _allow_long_build
            appended += events
            if then:
                then()
            return result, start, projection.end

    def _decide_and_append(
        self, projection: Projection, decide: Callable[[Change], T]
    ) -> tuple[T, list[Event]]:
        change = self._begin(projection.state, self.now())
        try:
            torn = self._note_torn_line(change, projection)
            result = decide(change)
            self._commit(change, projection, torn)
        except BaseException:
            if change.events:
                projection.forget()
            raise
        return result, change.to_append

    def _close_if_restored(self, projection: Projection) -> list[Event]:
        """Close and pause a restored root. It counts as a copy until all of that is on disk."""
        if not restore.is_restored(self.storage, projection, remember=True):
            return []
        with self.writing():
            self.storage.identity.detach()
            projection.catch_up()
            if projection.is_format_1:
                self._upgrade()
                projection.catch_up()
            close = partial(restore.close, self.storage, self.schema)
            _, events = self._decide_and_append(projection, close)
            self.storage.identity.renew(projection.state.seq)
        return events

    def _current_history(self) -> "History":
        """Return the history, to be used without holding up this process's other threads."""
        with self._caught_up():
            return self.history

    def _keep_index_near(self, start: int, end: int) -> None:
        """Now and then, index more than was written, so that no question has much to wait for."""
        if start // _BYTES_BETWEEN_INDEXING < end // _BYTES_BETWEEN_INDEXING:
            with suppress(LedgerError, OSError):  # The change stands. A question names the fault.
                self._current_history().advance_index(2 * _BYTES_BETWEEN_INDEXING + end - start)

    def _upgrade(self) -> None:
        from pactive_core.ledger.rewrite import upgrade  # Each ledger needs it once.

        with self.writing():
            upgrade(self.storage, self.schema)

    def _env_files(self) -> list[str]:
        """Return the env files in use. Without a ledger, the secrets known so far have to do."""
        with suppress(LedgerError), self._caught_up() as projection:
            return [*projection.state.env_files]
        return []

    def _raise_if_damaged(self) -> None:
        """Raise for the first bad line. Reading checks only types, so a bad value shows in use."""
        from pactive_core.ledger.verify import verify

        for fault in verify(self.storage, self.schema).findings:
            if fault.line:
                raise codec.BadLine(fault.detail).at(self.storage.name, fault.line)

    def _start_in_this_process(self) -> None:
        """Start afresh, since a fork may have come in the middle of another thread's change."""
        self._mutex = threading.RLock()
        self._projection = Projection(self.storage, self.schema)
        self._secrets = self._index = None
        self._before_long_build = _allow_long_build
        self._pid = os.getpid()

    def _begin(self, state: State, now: datetime) -> Change:
        """Start a change by recording what happened meanwhile: clock steps and dead sessions."""
        change = Change(state, now, random_text, self.hooks, lambda files: self.secrets.mask(files))
        change.uptime = self.uptime()
        if state.seq == 0:
            begin_ledger(change)
        follow_clock(change)
        change.close_sessions(self._dead_sessions(state), "host-died")
        return change

    def _dead_sessions(self, state: State) -> list[Session]:
        sessions = state.sessions.values()
        return [each for each in sessions if not self.liveness.host_is_alive(each.holder)]

    def _note_torn_line(self, change: Change, projection: Projection) -> str | None:
        """Record that a torn last line is set aside, if there is one, and return its new name."""
        if projection.size <= projection.end:
            return None
        name = f"torn-{change.state.seq}-{random_text(6)}"
        return change.record(SetAside, file=name, size=projection.size - projection.end).file

    def _commit(self, change: Change, projection: Projection, torn: str | None) -> None:
        if change.to_append:
            with self.writing():
                self._append(change.events, projection, torn)
        elif change.events:
            projection.forget()
        projection.save_snapshot_if_due()

    def _append(self, events: list[Event], projection: Projection, torn: str | None) -> None:
        storage, end = self.storage, projection.end
        lines = checksum.seal(codec.encode(events), projection.tail)
        if end == 0:
            storage.identity.renew(0)
        if not (sends := [event for event in events if event.watermark_id]):
            projection.appended(lines, storage.append(lines, end, None, torn))
            return
        last = sends[-1]
        claims = (each for each in sends if isinstance(each, Claimed))
        tasks = (projection.state.tasks.get(claim.task_id or "") for claim in claims)
        early = [task.id for task in tasks if task and task.spec.is_once_after(last.at)]
        offset = end + len(lines) - len(lines.split(b"\n", last.seq - events[0].seq)[-1])
        mark = watermark.encode(watermark.read(storage), last, offset, last.at, early)
        projection.appended(lines, storage.append(lines, end, mark, torn))
        storage.identity.note_send(last.seq, early)
