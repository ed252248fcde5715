"""The one shape of change: lock, catch up, read the clock, decide, append, sync, release."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING, TypeVar

from pactive_core.errors import InvalidValue, LedgerBusy, LedgerError, PactiveError
from pactive_core.ledger import codec, files, hint, posix, watermark
from pactive_core.ledger.history import History
from pactive_core.ledger.projection import Projection
from pactive_core.ledger.root import Root, open_private, write_all
from pactive_core.model.change import Change, Uptime
from pactive_core.model.clock import follow_clock, has_moved, was_set_back
from pactive_core.model.events.base import Event
from pactive_core.model.events.root import FORMAT, PROTOCOL, Created, SetAside
from pactive_core.model.events.runs import Claimed
from pactive_core.model.events.sessions import Session
from pactive_core.model.explain.last_ticks import Stamps
from pactive_core.model.schema import Schema
from pactive_core.model.state import State

if TYPE_CHECKING:
    from pactive_core.ledger.known_secrets import KnownSecrets

T = TypeVar("T")
Clock = Callable[[], datetime]
Commit = Callable[[Callable[[Change], None]], None]
"""Makes one change, as `Store.change` does."""
Listener = Callable[[Event], object]

LOCK_WAIT_SECONDS = 10.0

_ID_CHARACTERS = b"0123456789abcdefghjkmnpqrstvwxyz" * 8


def random_text(length: int) -> str:
    return os.urandom(length).translate(_ID_CHARACTERS).decode()


def begin_ledger(change: Change) -> None:
    from pactive_core.ledger.machine import machine_zone

    change.record(Created, protocol=PROTOCOL, format=FORMAT, timezone=machine_zone())


def unreadable(root: Root, error: OSError) -> LedgerError:
    return LedgerError(
        f"cannot read {error.filename or root.ledger}: {error.strerror or error}",
        "Check PACTIVE_STATE_DIR, and that the folder is yours.",
    )


class Store:
    """Safe to share between threads, and to go on using in a forked child."""

    _pid: int
    _secrets: "KnownSecrets | None"

    def __init__(
        self, root: Root, schema: Schema, clock: Clock | None, listener: Listener | None
    ) -> None:
        self.root = root
        self.schema = schema
        self.hooks = schema.hooks
        self._clock = clock
        self._listener = listener
        self._start_in_this_process()

    def now(self) -> datetime:
        if self._clock is None:
            return datetime.now(UTC)
        now = self._clock()
        if now.tzinfo is None:
            raise InvalidValue("the clock must return an aware datetime")
        return now.astimezone(UTC)

    def uptime(self) -> Uptime:
        """The machine's. Under a program's own clock it is what that clock says, if anything."""
        if self._clock is None:
            awake = posix.awake_seconds()
            return Uptime(round(awake, 3), round(awake + posix.suspended_seconds(), 3))
        return getattr(self._clock, "uptime", Uptime)()

    def clock_was_set_back(self) -> bool:
        """Whether the next change will record a step back of the clock."""
        with self._level() as replica:
            return was_set_back(replica.state, self.now())

    def stamps(self) -> Stamps:
        times = self.root.stamp("tick"), self.root.stamp("take")
        return Stamps(*(None if at is None else datetime.fromtimestamp(at, UTC) for at in times))

    @property
    def secrets(self) -> "KnownSecrets":
        """For text that is cut, or kept beside the ledger. Inside a change, use `Change.mask`."""
        if self._pid != os.getpid():
            self._start_in_this_process()
        with self._mutex:
            if self._secrets is None:
                from pactive_core.ledger.known_secrets import KnownSecrets

                self._secrets = KnownSecrets(self._env_files)
            return self._secrets

    @property
    def history(self) -> History:
        """For use inside `read`, `rehearse` or `change`."""
        projection = self._projection
        return History(self.root.ledger, self.schema, projection.end, projection.state.runs)

    @contextmanager
    def read(self) -> Iterator[tuple[State, datetime]]:
        """The state and the time, to look at. This takes no lock and creates nothing."""
        with self._level() as replica:
            state, now = replica.state, self.now()
            if state.seq == 0 or has_moved(state, now, self.uptime()) or self._dead_sessions(state):
                state = self._begin(state.copy(), now).state
            yield state, now

    def rehearse(self, decide: Callable[[Change], T]) -> T:
        """Decide on a copy of the state, and write nothing."""
        with self._level() as replica:
            return decide(self._begin(replica.state.copy(), self.now()))

    def change(self, decide: Callable[[Change], T]) -> T:
        """`decide` runs under the lock, so it starts no program. It may be called twice."""
        if self._pid != os.getpid() or not self._projection.end:
            with self._level() as replica:  # A long replay is done before others have to wait.
                is_new = replica.identity == hint.NO_LEDGER
            if is_new:
                result, news = self.rehearse(lambda change: (decide(change), change.news))
                if not news:
                    return result
                codec.encode(news)  # This too may refuse, and a refusal creates nothing.
                with self.writing():
                    self.root.create()
        with self.lock(), self._level() as replica:
            change = self._begin(replica.state, self.now())
            try:
                torn = self._note_torn_line(change, replica)
                result = decide(change)
                self._commit(change, replica, torn)
            except BaseException:
                if change.events:
                    replica.forget()
                raise
        if self._listener:
            for event in change.news:
                self._listener(event)
        return result

    def forget(self) -> None:
        """Have the next call read the ledger anew."""
        with self._level() as replica:
            replica.forget()

    def leave_hint(self, wake: Callable[[State, datetime], float]) -> None:
        with self._level() as replica:
            now = self.now()
            if replica.size == replica.end and not has_moved(replica.state, now, self.uptime()):
                hint.leave(self.root, replica.identity, now.timestamp(), wake(replica.state, now))

    @contextmanager
    def lock(self) -> Iterator[None]:
        """The lock is on the folder itself, so there is no lock file to lose."""
        with self.writing():
            try:
                lock = posix.Lock(self.root.path)
            except FileNotFoundError:
                self.root.create()
                lock = posix.Lock(self.root.path)
        try:
            if not (lock.try_acquire() or self._wait_for(lock)):
                raise LedgerBusy(
                    f"another process has held the lock on {self.root.path}"
                    f" for {LOCK_WAIT_SECONDS:.0f} s",
                    "It may be frozen: resume or end it, and try again. Nothing was written.",
                )
            yield
        finally:
            lock.close()

    def _wait_for(self, lock: posix.Lock) -> bool:
        """The lock has no queue, so one may lose often. While the ledger grows, no one is stuck."""
        seen = None
        while seen != (seen := self._ledger_size()):
            if lock.acquire(LOCK_WAIT_SECONDS):
                return True
        return False

    def _ledger_size(self) -> int:
        try:
            return os.path.getsize(self.root.ledger)
        except OSError:
            return 0

    @contextmanager
    def writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise LedgerError(
                f"cannot write to {self.root.path}: {error.strerror or error}",
                "The ledger is as it was. Free some space or mend the permissions, and try again.",
            ) from error

    @contextmanager
    def _level(self) -> Iterator[Projection]:
        if self._pid != os.getpid():
            self._start_in_this_process()
        with self._mutex:
            try:
                self._catch_up()
                yield self._projection
            except PactiveError:
                raise
            except Exception:
                self._blame_a_damaged_line()
                raise

    def _env_files(self) -> list[str]:
        """While the ledger cannot be read, the secrets that are known already have to do."""
        with suppress(LedgerError), self._level() as replica:
            return [*replica.state.env_files]
        return []

    def _catch_up(self) -> None:
        try:
            self._projection.catch_up()
        except OSError as error:
            raise unreadable(self.root, error) from error

    def _blame_a_damaged_line(self) -> None:
        """Reading checks only types, for speed, so an impossible value shows when it is used."""
        from pactive_core.ledger.recovery import verify

        for fault in verify(self.root, self.schema).findings:
            if fault.line:
                raise codec.BadLine(fault.detail).at(self.root.ledger, fault.line)

    def _start_in_this_process(self) -> None:
        """A fork may have come in the middle of another thread's change."""
        self._mutex = threading.RLock()
        self._projection = Projection(self.root, self.schema)
        self._secrets = None
        self._pid = os.getpid()

    def _begin(self, state: State, now: datetime) -> Change:
        """Every decision starts from a state that knows what has happened behind its back."""
        change = Change(state, now, random_text, self.hooks, lambda files: self.secrets.mask(files))
        change.uptime = self.uptime()
        if state.seq == 0:
            begin_ledger(change)
        follow_clock(change)
        if dead := self._dead_sessions(state):
            from pactive_core.model.sessions import close_sessions

            close_sessions(change, dead, "host-died")
        return change

    def _dead_sessions(self, state: State) -> list[Session]:
        if not state.sessions:
            return []
        from pactive_core.ledger.holders import is_alive

        return [each for each in state.sessions.values() if not is_alive(self.root, each.holder)]

    def _note_torn_line(self, change: Change, replica: Projection) -> SetAside | None:
        if replica.size <= replica.end:
            return None
        name = f"torn-{change.state.seq}-{random_text(6)}"
        return change.record(SetAside, file=name, size=replica.size - replica.end)

    def _commit(self, change: Change, replica: Projection, torn: SetAside | None) -> None:
        if change.news:
            with self.writing():
                self._append(change.events, replica, torn)
        elif change.events:
            replica.forget()
        replica.save_snapshot_if_due()

    def _append(self, events: list[Event], replica: Projection, torn: SetAside | None) -> None:
        data, end = codec.encode(events), replica.end
        with open_private(self.root.ledger, "a+b") as file:
            if torn:
                files.keep(self.root, torn.file, os.pread(file.fileno(), torn.size, end))
                file.truncate(end)
            try:
                write_all(file, data)
                posix.sync(file.fileno())
                if end == 0:
                    posix.sync_folder(self.root.path)
                    posix.sync_folder(os.path.dirname(self.root.path))
                self._mark_last_sending(events, replica.state, end + len(data))
            except OSError:
                with suppress(OSError):
                    file.truncate(end)
                    posix.sync(file.fileno())
                raise
            replica.appended(data, os.fstat(file.fileno()))

    def _mark_last_sending(self, events: list[Event], state: State, end: int) -> None:
        sendings = [event for event in events if event.watermark_id]
        if sendings:
            last = sendings[-1]
            claims = (each for each in sendings if isinstance(each, Claimed))
            tasks = (state.tasks.get(claim.task_id or "") for claim in claims)
            early = [task.id for task in tasks if task and task.spec.is_once_after(last.at)]
            offset = end - len(codec.encode(events[last.seq - events[0].seq :]))
            watermark.write(self.root, last, offset, last.at, early)
