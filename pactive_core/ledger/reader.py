"""The half of a `Store` that takes no lock: the state, the history and the clock."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from pactive_core.errors import InvalidValue, LedgerError, PactiveError
from pactive_core.ledger import cache, codec, env_files, posix
from pactive_core.ledger.integrity import restore
from pactive_core.ledger.projection import LONG_BYTES, Projection
from pactive_core.ledger.root import NO_LEDGER
from pactive_core.ledger.storage import Storage, unreadable
from pactive_core.model.change import Change, Uptime
from pactive_core.model.clock import LastTicks, follow_clock, has_moved, was_set_back
from pactive_core.model.events.machines import LiveWorkers, Machines
from pactive_core.model.events.root import FORMAT, PROTOCOL, Created, Paused, Restored
from pactive_core.model.events.sessions import SessionState
from pactive_core.model.schema import Schema
from pactive_core.model.state import State
from pactive_core.model.time.zones import checked_zone, unambiguous_zone

if TYPE_CHECKING:
    from pactive_core.ledger.index.history import History
    from pactive_core.ledger.index.index import Index
    from pactive_core.ledger.known_secrets import KnownSecrets
    from pactive_core.ledger.liveness import Liveness

T = TypeVar("T")
Clock = Callable[[], datetime]

_ID_CHARACTERS = b"0123456789abcdefghjkmnpqrstvwxyz" * 8
_SECONDS_BETWEEN_STAMPS = 15


def random_text(length: int) -> str:
    return os.urandom(length).translate(_ID_CHARACTERS).decode()


def _to_milliseconds(seconds: float) -> float:
    return round(seconds * 1000) / 1000  # `round(seconds, 3)` goes through text, and is slower.


def begin_ledger(change: Change) -> None:
    """Record a ledger's first line, with the machine's time zone, or UTC if that has no name."""
    import tzlocal

    try:
        zone = checked_zone(unambiguous_zone(tzlocal.get_localzone_name() or "UTC"))
    except (InvalidValue, LookupError, ValueError):
        zone = "UTC"  # `status` warns if that is not the machine's time.
    change.record(Created, protocol=PROTOCOL, format=FORMAT, timezone=zone)


class Reader:
    """Reads one ledger. Threads may share it, and a forked child may go on with it."""

    _pid: int
    _next_stamp_at: float
    _before_long_build: Callable[[], None] | None
    _index: "Index | None"
    _secrets: "KnownSecrets | None"

    def __init__(self, storage: Storage, schema: Schema, clock: Clock | None) -> None:
        self.storage = storage
        self.root = storage.root
        self.schema = schema
        self.hooks = schema.hooks
        self.clock = clock
        self.follow_erasures: Callable[[State], None] = lambda state: None
        """Erases from the local folder what other machines have erased from the ledger."""
        self._in_local_folder: object = None
        self._erasures_seen: list[int] = []
        self._start_in_this_process()

    @cached_property
    def liveness(self) -> "Liveness":
        """Which processes are alive."""
        from pactive_core.ledger.liveness import Liveness  # Most commands never ask.

        return Liveness(self.storage)

    def now(self) -> datetime:
        if self.clock is None:
            return self.storage.now()
        now = self.clock()
        if now.tzinfo is None:
            raise InvalidValue("the clock must return an aware datetime")
        return now.astimezone(UTC)

    def uptime(self) -> Uptime:
        """Return the machine's uptime, or what a program's own clock says of it, if anything."""
        if self.clock is None:
            awake = posix.awake_seconds()
            return Uptime(
                _to_milliseconds(awake), _to_milliseconds(awake + posix.suspended_seconds())
            )
        return getattr(self.clock, "uptime", Uptime)()

    def clock_was_set_back(self) -> bool:
        """Whether the next change will record a step back of the clock."""
        with self._caught_up() as projection:
            return was_set_back(projection.state, self.now())

    def stamp(self, of: str) -> None:
        """Note the time of a `tick` or a `take`, which may leave no trace in the ledger."""
        self.root.touch_stamp(self.now().timestamp(), of)
        if of == "tick":  # A machine that only takes runs none of the targets that it has.
            self.note_round()

    def note_round(self) -> None:
        """Let other machines see, now and then, that this one makes rounds. This never fails."""
        if self.storage.machine and time.monotonic() >= self._next_stamp_at:
            with suppress(LedgerError, OSError):
                self.storage.stamp_round()
                self._next_stamp_at = time.monotonic() + _SECONDS_BETWEEN_STAMPS

    def stamps(self, *, only_own: bool = False) -> LastTicks:
        rounds = {} if only_own else self.rounds()
        return LastTicks(self._stamped("tick"), self._stamped("take"), rounds)

    def rounds(self) -> dict[str, datetime | None]:
        """Return when each machine that shares the storage last made a round."""
        return {each.id: each.last_round_at for each in self.storage.machines()}

    def machine(self) -> str | None:
        """Return the id that marks what is set up on this machine."""
        with self._caught_up() as projection:
            return projection.state.machines.here

    def _stamped(self, of: str) -> datetime | None:
        return None if (at := self.root.stamp(of)) is None else datetime.fromtimestamp(at, UTC)

    @property
    def secrets(self) -> "KnownSecrets":
        """The secrets to mask in text that is cut or stored. Inside a change, use `Change.mask`."""
        if self._pid != os.getpid():
            self._start_in_this_process()
        with self._mutex:
            if self._secrets is None:
                from pactive_core.ledger.known_secrets import KnownSecrets

                self._secrets = KnownSecrets(self._env_files, self.storage.secrets)
            return self._secrets

    @property
    def history(self) -> "History":
        """The events up to the current state. Ask inside `read`, `dry_run` or `change`."""
        from pactive_core.ledger.index.history import History  # Most commands never ask.
        from pactive_core.ledger.index.index import Index
        from pactive_core.ledger.index.lines import LineEnd

        self._index = self._index or Index(self.storage)
        projection, state = self._projection, self._projection.state
        last, runs = LineEnd(state.seq, projection.end, projection.tail), state.runs
        return History(self.storage, self.schema, self._index, last, runs, self._before_long_build)

    @contextmanager
    def read(self) -> Iterator[tuple[State, datetime]]:
        """Yield the state and the time, to look at. This waits for no writer, and records nothing.

        A restored root shows as paused already, though only its first change will record that.
        """
        with self._caught_up() as projection:
            if projection.state.machines.erasures:
                self._follow_as_a_reader(projection)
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

    def is_restored(self) -> bool:
        """Whether the root was restored or copied, and has had no change since."""
        with self._caught_up() as projection:
            return restore.is_restored(self.storage, projection)

    def is_ready(self) -> bool:
        """Whether a change can be made without a long replay or rewrite, here or elsewhere."""
        if self.storage.has_long_writer():
            return False
        with self._caught_up(only_if_quick=True) as projection:
            needs_long_upgrade = projection.is_format_1 and projection.end >= LONG_BYTES
            return projection.is_current and not needs_long_upgrade

    def forget(self) -> None:
        """Have the next call read the ledger anew."""
        with self._caught_up() as projection:
            projection.forget()

    def leave_hint(self, wake: Callable[[State, datetime], float]) -> None:
        """Let ticks stop early until the time that `wake` gives, or the next write."""
        if self.storage.database:
            return  # Nothing local shows that another machine has written.
        with self._caught_up() as projection:
            state, now = projection.state, self.now()
            if projection.size == projection.end and not has_moved(state, now, self.uptime()):
                cache.leave_hint(self.root, projection.version, now.timestamp(), wake(state, now))

    @contextmanager
    def _caught_up(self, *, only_if_quick: bool = False) -> Iterator[Projection]:
        if self._pid != os.getpid():
            self._start_in_this_process()
        with self._mutex, self.storage.reading():
            try:
                try:
                    self._projection.catch_up(only_if_quick=only_if_quick)
                except OSError as error:
                    raise unreadable(self.storage, error) from error
                self._introduce(self._projection.state.machines)
                yield self._projection
            except PactiveError:
                raise
            except Exception:
                self._raise_if_damaged()
                raise

    def _has_no_ledger(self) -> bool:
        """Whether there is no log yet. This replays, before others would have to wait for it."""
        if self._pid == os.getpid() and self._projection.end:
            return False
        with self._caught_up() as projection:
            return projection.version == NO_LEDGER

    def _current_history(self) -> "History":
        """Return the history, to be used without holding up this process's other threads."""
        with self._caught_up():
            return self.history

    def _env_files(self) -> list[str]:
        """Return the env files in use. Without the ledger, those last noted have to do."""
        with suppress(LedgerError), self._caught_up() as projection:
            return [*projection.state.env_files]
        return env_files.noted(self.root)

    def _update_local_folder(self, state: State) -> None:
        """Bring a database's local folder into line, under the lock. This never fails."""
        facts = [*state.env_files], [*state.machines.erasures]
        if state.machines.reader_id and facts != self._in_local_folder:
            with suppress(LedgerError, OSError):  # The change stands, and the next tries again.
                env_files.note(self.root, facts[0])
                if state.machines.erasures:
                    self.follow_erasures(state)
                self._in_local_folder = facts

    def _follow_as_a_reader(self, projection: Projection) -> None:
        """Follow new erasures if the writers' lock is free, since this machine may never write."""
        from pactive_core.ledger import erasures

        machines = projection.state.machines
        if (steps := [*machines.erasures]) == self._erasures_seen or not machines.reader_id:
            return
        if cache.readers_may_save(self.root) and erasures.unfollowed(self.root, machines):
            if lock := self.storage.try_lock():
                with lock:
                    projection.catch_up()  # The erasure may have ended only now.
                    self._introduce(projection.state.machines)
                    self._update_local_folder(projection.state)
        else:
            self._erasures_seen = steps

    def _raise_if_damaged(self) -> None:
        """Raise for the first bad line. Reading checks only types, so a bad value shows in use."""
        from pactive_core.ledger.integrity.verify import verify

        for fault in verify(self.storage, self.schema).findings:
            if fault.line:
                raise codec.BadLine(fault.detail).at(self.storage.name, fault.line)

    def _start_in_this_process(self) -> None:
        """Start afresh, since a fork may have come in the middle of another thread's change."""
        self._mutex = threading.RLock()
        self._projection = Projection(self.storage, self.schema)
        self._secrets = self._index = None
        self._before_long_build = None
        self._pid, self._next_stamp_at = os.getpid(), 0.0

    def _begin(self, state: State, now: datetime) -> Change:
        """Start a change by recording what happened meanwhile: clock steps and dead sessions."""
        if state is not self._projection.state:
            self._introduce(state.machines)
        change = Change(state, now, random_text, self.hooks, lambda files: self.secrets.mask(files))
        change.uptime, change.past = self.uptime(), lambda: self.history
        if state.seq == 0:
            begin_ledger(change)
        follow_clock(change)
        if state.sessions:
            change.close_sessions(self._dead_sessions(state), "host-died")
        return change

    def _introduce(self, machines: Machines) -> None:
        """Tell a state what only the storage knows: who reads it, and which workers are alive."""
        machines.reader_id = self.storage.machine
        machines.workers = LiveWorkers(self._takers)

    def _takers(self) -> set[str]:
        from pactive_core.ledger import polls

        return self.storage.live_workers() | polls.recent(self.root, self.now)

    def _dead_sessions(self, state: State) -> list[SessionState]:
        sessions = filter(state.machines.is_ours, state.sessions.values())
        return [each for each in sessions if not self.liveness.host_is_alive(each.holder)]
