"""`Events`, the iterator of `ledger.events`, and the cursors from which it resumes."""

import re
import threading
import weakref
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import islice
from math import inf
from typing import NamedTuple, Self, TypeVar, cast, get_args

from pactive_core.errors import InvalidValue
from pactive_core.ledger.index.lines import Lines
from pactive_core.ledger.store import Store
from pactive_core.model.events.base import Event
from pactive_core.model.schema import Schema
from pactive_core.model.text.limits import did_you_mean
from pactive_core.runtime.api.wording import worded
from pactive_core.runtime.waiting import Waiter

E = TypeVar("E", bound=Event, covariant=True)
After = int | str | Event
Types = type[Event] | str | Iterable[type[Event] | str]

_EVENTS_PER_READ = 1000
_EPOCH, _MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)


class Cursor(NamedTuple):
    """An event's line number, and enough to find the event again once a repair has moved it."""

    seq: int
    microseconds: int
    digest: int
    """Of its type and its ids, which no erasure changes."""
    began: int = 0
    """When its ledger began, which tells that from another, or 0 if that is not known."""

    @classmethod
    def of(cls, event: Event, began: int = 0) -> Self:
        names = (name for name in event.__struct_fields__ if name.endswith("_id") or name == "key")
        ids = " ".join(filter(None, (getattr(event, name) for name in names)))
        digest = zlib.crc32(f"{event.type} {ids}".encode())
        return cls(event.seq, (event.at - _EPOCH) // _MICROSECOND, digest, began)

    @classmethod
    def parse(cls, text: str) -> Self:
        if not re.fullmatch(r"[0-9a-f]{1,16}(-[0-9a-f]{1,16}){3}", text):
            raise InvalidValue(
                f"{text!r:.80} is not a cursor", "Give the `cursor` of an earlier `ledger.events`."
            )
        return cls(*(int(part, 16) for part in text.split("-")))

    def __str__(self) -> str:
        return "-".join(f"{part:x}" for part in self)

    def offset_in(self, lines: Lines) -> int:
        """Return where the events after this one begin.

        If it is gone, with a damaged line or a restore, they begin with the first of its instant.
        """
        start = _offset_after(lines, self.seq - 1)
        if start < lines.end and Cursor.of(lines.event_at(start), self.began) == self:
            return lines.next_start(start)
        first_as_late = lines.end
        for offset, event in lines.events(0, lines.end):
            if (later_by := (event.at - _EPOCH) // _MICROSECOND - self.microseconds) >= 0:
                if later_by == 0 and Cursor.of(event).digest == self.digest:
                    return lines.next_start(offset)
                first_as_late = min(first_as_late, offset)
        if self.began and self.began != _beginning(lines):
            raise InvalidValue(
                f"the cursor {self} is of another ledger",
                "Leave out `after` to read from the start.",
            )
        return first_as_late


class Events(Iterator[E]):
    """The ledger's events, oldest first. One thread iterates, and any may call `stop`."""

    def __init__(
        self,
        store: Store,
        last_seq: int,
        *,
        after: After | None,
        since: datetime | None,
        types: Types | None,
        assistant_id: str | None,
        follow: bool,
    ) -> None:
        if isinstance(after, int) and not 0 <= after <= last_seq:
            raise InvalidValue(f"the ledger has no event {after}: its last is {last_seq}")
        self._store, self._since, self._assistant_id = store, since, assistant_id
        self._kinds = _kinds_of(store.schema, types)
        self._last_seq = inf if follow else last_seq
        start = Cursor.parse(after) if isinstance(after, str) else after
        self._passed = self._last_read = start
        self._began = 0
        self._place: tuple[int, bytes] | None = None
        """The offset after `_last_read`, and the bytes before it, which a rewrite changes."""
        self._unread: deque[Event] = deque()
        self._mutex = threading.Lock()
        self._is_stopped = False
        self._waiter: Waiter | None = None
        self._close_waiter: Callable[[], object] = lambda: None

    @property
    def cursor(self) -> str | None:
        """What to give as `after=` to go on from here. It is None until an event has passed."""
        passed = self._passed
        passed = Cursor.of(passed, self._began) if isinstance(passed, Event) else passed
        return str(passed) if isinstance(passed, Cursor) else None

    def stop(self) -> None:
        """End the iteration, also while it waits on another thread."""
        self._interrupt()
        if not self._mutex.locked():  # Else `_read_more` does this on its way out.
            self._close_waiter()

    close = stop

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def __next__(self) -> E:
        while (event := self._next_read()) is None:
            if not self._read_more():
                raise StopIteration
        return event

    def _interrupt(self) -> None:
        """Do the part of `stop` that cannot block."""
        self._is_stopped = True
        if self._waiter:
            self._waiter.wake()

    def _next_read(self) -> E | None:
        """Return the next wanted event of those that have been read. This does not block."""
        while self._unread and not self._is_stopped:
            event = self._passed = self._unread.popleft()
            is_own = self._assistant_id in (None, getattr(event, "assistant_id", None))
            if is_own and isinstance(event, self._kinds):
                return cast(E, event)
        return None

    def _read_more(self) -> bool:
        """Read on, waiting for that if it follows. Return False at the end."""
        try:
            with self._mutex:
                while not (self._is_stopped or self._unread or self._read()):
                    if self._last_seq < inf:
                        return False
                    self._wait()
                return not self._is_stopped
        finally:
            if self._is_stopped:
                self._close_waiter()

    def _wait(self) -> None:
        if self._waiter:
            self._waiter.wait(inf)
        else:  # The caller first reads again, since this waiter knows of no change before its mark.
            self._waiter = Waiter(self._store)
            self._close_waiter = weakref.finalize(self, self._waiter.close)

    @worded
    def _read(self) -> bool:
        if self._waiter:
            self._waiter.mark()
        with self._store.read():
            history = self._store.history
        with history.lines() as lines:
            if self._place and lines.log.tail(self._place[0]) == self._place[1]:
                offset = self._place[0]
            else:
                offset = _offset_after(lines, self._last_read)
                if self._since:
                    offset = max(offset, history.offset_since(lines, self._since))
            self._began = self._began or _beginning(lines)
            found = islice(lines.events(offset, lines.end), _EVENTS_PER_READ)
            if batch := [each for each in found if each[1].seq <= self._last_seq]:
                offset, self._last_read = lines.next_start(batch[-1][0]), batch[-1][1]
            self._place = offset, lines.log.tail(offset)
        self._unread += [event for _, event in batch]
        return bool(batch)


def _beginning(lines: Lines) -> int:
    return Cursor.of(lines.event_at(0)).microseconds if lines.end else 0


def _offset_after(lines: Lines, last: Event | Cursor | int | None) -> int:
    if isinstance(last, Event | Cursor):
        return (Cursor.of(last) if isinstance(last, Event) else last).offset_in(lines)
    return lines.first(lambda event: event.seq > last, 0, lines.end) if last else 0


def _kinds_of(schema: Schema, types: Types | None) -> tuple[type[Event], ...]:
    if types is None:
        return (Event,)
    named = {kind.__struct_config__.tag: kind for kind in get_args(schema.events)}

    def kind_of(given: object) -> type[Event]:
        kind = named.get(given) if isinstance(given, str) else given
        if isinstance(kind, type) and issubclass(kind, Event):
            return kind
        hint = did_you_mean(given, named) if isinstance(given, str) else None
        raise InvalidValue(f"{given!r:.80} is not a type of event", hint)

    return tuple(map(kind_of, [types] if isinstance(types, str | type) else types))
