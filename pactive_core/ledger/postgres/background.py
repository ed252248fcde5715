"""The one lasting connection of a process, which listens for writes and shows who is alive.

A thread of its own keeps it, so that it is made again after a cut while the program is busy. The
thread and the connection last only while something is watched or held.
"""

import threading
import time
from collections.abc import Callable
from math import inf
from typing import NamedTuple

from pactive_core.errors import LedgerError
from pactive_core.ledger.postgres import heartbeats
from pactive_core.ledger.postgres.address import Address
from pactive_core.ledger.postgres.connection import Connection, Statement
from pactive_core.ledger.wake_pipe import WakePipe

BACK_FOR_SECONDS = 10.0
"""How long other processes may need to connect again, after an outage that they have shared."""

_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.05, 1.0


class Subscription(NamedTuple):
    """One reason to keep the connection."""

    on_write: Callable[[str | None], None] | None = None
    """Gets each new version of the log, and None when some may have been missed."""
    lock: str | None = None
    worker: str | None = None


class BackgroundConnection:
    """Keeps one connection, on a thread, for as long as it has a subscription."""

    def __init__(self, address: Address) -> None:
        self._address = address
        self._changed = threading.Condition()
        self._wanted: frozenset[Subscription] = frozenset()
        self._asked = self._answered = 0
        self._fault: LedgerError | None = None
        self._failed_at = -inf
        self._thread: threading.Thread | None = None
        self._pipe: WakePipe | None = None

    @property
    def was_just_away(self) -> bool:
        """Whether this process has just been without the database, as others may still be."""
        return time.monotonic() - self._failed_at < BACK_FOR_SECONDS

    def add(self, subscription: Subscription) -> LedgerError | None:
        """Keep the connection for this too. Return the fault, if the database is away."""
        with self._changed:
            self._wanted |= {subscription}
            if self._thread is None:
                self._pipe = pipe = WakePipe()
                self._thread = threading.Thread(
                    target=self._keep, args=[pipe], name="pactive-database", daemon=True
                )
                self._thread.start()
            self._ask(wait=True)
            return self._fault

    def remove(self, subscription: Subscription, *, wait: bool = True) -> None:
        with self._changed:
            if subscription in self._wanted:
                self._wanted -= {subscription}
                is_own_thread = threading.current_thread() is self._thread  # By the collector.
                self._ask(wait=wait and not (self._fault or is_own_thread))

    def _ask(self, *, wait: bool) -> None:
        self._asked = asked = self._asked + 1
        if self._pipe:
            self._pipe.wake()
        if wait:
            self._changed.wait_for(lambda: self._answered >= asked or self._thread is None)

    def _keep(self, pipe: WakePipe) -> None:
        link, pause = _Link(self._address), _FIRST_PAUSE_SECONDS
        try:
            while True:
                pipe.clear()
                with self._changed:
                    wanted, asked = self._wanted, self._asked
                fault = None
                try:
                    link.serve(wanted)
                    pause = _FIRST_PAUSE_SECONDS
                except LedgerError as error:
                    self._failed_at = time.monotonic()
                    fault, pause = error, min(2 * pause, _LONGEST_PAUSE_SECONDS)
                if not wanted:
                    link.close()
                with self._changed:
                    self._answered, self._fault = asked, fault
                    self._changed.notify_all()
                    if not (wanted or self._wanted):
                        self._thread = self._pipe = None
                        return
                pipe.wait(pause) if fault else link.wait(pipe)
        finally:
            link.close()
            with self._changed:
                if self._thread is threading.current_thread():
                    self._thread = self._pipe = None
                self._changed.notify_all()
            pipe.close()


class _Link:
    """The connection, and what is in place on it. Only the background thread uses it."""

    def __init__(self, address: Address) -> None:
        self._address = address
        self._connection: Connection | None = None
        self._stale: Connection | None = None
        self._served: frozenset[Subscription] = frozenset()
        self._known: frozenset[Subscription] = frozenset()
        self._heartbeat_at = 0.0

    def serve(self, wanted: frozenset[Subscription]) -> None:
        """Bring the server up to date with what is wanted, and pass its notifications on."""
        known, self._known = self._known, wanted
        if not (wanted or self._connection):
            return
        try:
            is_new = self._connection is None
            connection = self._connection = self._connection or self._connect()
            if is_new or wanted != self._served or time.monotonic() >= self._heartbeat_at:
                connection.run(*self._statements(connection, wanted))
                self._served = wanted
                self._heartbeat_at = time.monotonic() + heartbeats.HEARTBEAT_SECONDS
            versions = [*connection.notifications()]
        except LedgerError:
            self._give_up()
            raise
        if self._stale:
            self._stale.close()
            self._stale = None
        for subscription in wanted:
            for version in [None] if is_new and subscription in known else versions:
                if subscription.on_write:
                    subscription.on_write(version)

    def wait(self, pipe: WakePipe) -> None:
        pipe.wait(
            self._heartbeat_at - time.monotonic(), [self._connection.fd] if self._connection else []
        )

    def close(self) -> None:
        for connection in filter(None, (self._connection, self._stale)):
            connection.close()
        self._connection = self._stale = None

    def _connect(self) -> Connection:
        self._served = frozenset()
        self._connection = connection = Connection(self._address)
        if connection.schema is None:
            raise LedgerError(f"the search_path of {self._address.url} names no schema")
        # What it writes is written again after a crash, and a sync would delay notifications.
        connection.run((f"LISTEN {connection.channel}",), ("SET synchronous_commit = off",))
        return connection

    def _give_up(self) -> None:
        """Keep the old session until there is a new one, since a server that hangs still has it."""
        if self._stale and self._connection:
            self._connection.close()
        self._stale, self._connection = self._stale or self._connection, None

    def _statements(
        self, connection: Connection, wanted: frozenset[Subscription]
    ) -> list[Statement]:
        """Return what to run. The locks are shared, so this process's old session blocks none."""
        statements: list[Statement] = [("SELECT 1",)]
        for each in self._served - wanted:
            if each.worker:
                statements.append(heartbeats.remove_worker(each.worker))
            if each.lock:
                statements.append(
                    ("SELECT pg_advisory_unlock_shared($1)", connection.key(each.lock))
                )
        for each in wanted:
            if each.lock and each not in self._served:
                statements.append(("SELECT pg_advisory_lock_shared($1)", connection.key(each.lock)))
            if each.worker:
                statements += heartbeats.show_worker(connection, each.worker)
        return statements
