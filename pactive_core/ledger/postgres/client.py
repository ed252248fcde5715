"""One process's use of a database: which connection a thread gets, and what it knows already."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from datetime import datetime
from typing import TypeVar

from pactive_core.errors import LedgerError
from pactive_core.ledger.postgres import head, locking, tables
from pactive_core.ledger.postgres.address import Address
from pactive_core.ledger.postgres.connection import Connection, Rows, Statement
from pactive_core.ledger.postgres.faults import NoTables
from pactive_core.ledger.postgres.head import Head
from pactive_core.ledger.postgres.pool import Pool

T = TypeVar("T")

_CLOCK_SECONDS = 60


class _Thread(threading.local):
    locked: Connection | None = None
    """The connection on which this thread holds the writers' lock."""
    head: Head | None = None
    """Kept while the thread holds the lock, or makes one read."""
    is_reading = False


class Client:
    """Lends threads two connections at most: one that holds the lock, and one for all else.

    `on_head` is called with each head that is fetched, and may refuse it.
    """

    def __init__(self, address: Address, on_head: Callable[[Head], None]) -> None:
        self.url = address.url
        self.last: Head | None = None
        """The last head that any thread has seen."""
        self._on_head = on_head
        self._pool = Pool(address)
        self._thread = _Thread()
        self._writers, self._others = threading.Lock(), threading.RLock()
        self._holder: Connection | None = None

    def close(self) -> None:
        self._pool.close()

    def use(self, work: Callable[[Connection], T]) -> T:
        """Call `work` with a connection. Without the lock, it may be called again with another."""
        if self._thread.locked:
            return work(self._thread.locked)
        with self._others:
            connection, result = self._pool.take(work)
            self._pool.give_back(connection)
            return result

    def query(self, statement: Statement) -> Rows:
        """Run a statement that is safe to repeat. Before the first write it finds nothing."""
        try:
            return self.use(lambda connection: connection.run(statement)[0])
        except NoTables:
            return []

    def require_tables(self) -> None:
        """Make the tables, if this is the first write."""
        if not ((self.last and self.last.exists) or self.head().exists):
            with self.lock():
                pass

    # What the thread knows

    def head(self) -> Head:
        """Return the head. It is fetched once for each change, and once for each read."""
        if self._thread.head:
            return self._thread.head
        return self.keep(self.use(lambda each: head.fetch_if_any(each, self.url, self._known())))

    def keep(self, new: Head) -> Head:
        """Note a head that was fetched, or that follows from a write."""
        self._on_head(new)
        self.last = new
        if self._thread.locked or self._thread.is_reading:
            self._thread.head = new
        return new

    def forget_head(self) -> None:
        self._thread.head = None

    @contextmanager
    def reading(self) -> Iterator[None]:
        thread = self._thread
        was_reading, thread.is_reading = thread.is_reading, True
        try:
            yield
        finally:
            thread.is_reading = was_reading
            if not (was_reading or thread.locked):
                thread.head = None

    def now(self) -> datetime:
        """Return the database's time. Once that has been read, this works without the database."""
        known = self._thread.head or self.last or self.head()
        if known.clock.age() > _CLOCK_SECONDS:
            with suppress(LedgerError):
                known = self.head()
        return known.clock.now()

    def _known(self) -> int:
        return self.last.size if self.last else 0

    # The writers' lock

    @property
    def has_lock(self) -> bool:
        return self._thread.locked is not None

    @property
    def locked(self) -> Connection:
        """The connection through which this thread writes."""
        assert self._thread.locked, "a write needs the lock"
        return self._thread.locked

    def lock(self) -> AbstractContextManager[object]:
        # Threads queue here, since each that waited on the server would need a connection.
        seen = self.last
        while not self._writers.acquire(timeout=locking.WAIT_SECONDS):
            # A thread that is still waiting for the server's lock gives up by itself.
            is_stuck = seen is (seen := self.last) and self._holder
            if is_stuck and not self.use(locking.has_long_holder):
                raise locking.busy(self.url)
        held = self._take(locking.acquire)
        assert held
        with held:
            if not self.head().exists:
                tables.create(self.locked, self.url)
                self.forget_head()
            return held.pop_all()

    def try_lock(self) -> AbstractContextManager[object] | None:
        return self._take(locking.try_acquire) if self._writers.acquire(blocking=False) else None

    def renew_lock(self) -> None:
        if holder := self._holder:
            locking.renew(holder, lambda: holder is self._holder)

    def _take(self, acquire: Callable[[Connection, str, int], Head | None]) -> ExitStack | None:
        with ExitStack() as held:
            held.callback(self._writers.release)
            connection, found = self._pool.take(lambda each: acquire(each, self.url, self._known()))
            held.callback(self._pool.give_back, connection)
            if found is None:
                return None
            held.callback(self._release, connection)
            self._holder = self._thread.locked = connection
            self.keep(found)
            return held.pop_all()

    def _release(self, connection: Connection) -> None:
        self._holder = self._thread.locked = self._thread.head = None
        locking.release(connection)
