"""Keeps a process's idle connections, and replaces one that has died meanwhile."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from pactive_core.errors import LedgerUnreachable
from pactive_core.ledger.postgres.address import Address
from pactive_core.ledger.postgres.connection import Connection
from pactive_core.ledger.postgres.faults import Silent

T = TypeVar("T")

_SILENT_FOR_SECONDS = 1.0


class Pool:
    """The idle connections. There is no limit, since `Client` asks for two at most."""

    def __init__(self, address: Address) -> None:
        self._address = address
        self._idle: list[Connection] = []
        self._silence: tuple[float, str, str | None] = (0, "", None)

    def take(self, first_use: Callable[[Connection], T]) -> tuple[Connection, T]:
        """Return a connection, and the result of `first_use`, which must be safe to repeat."""
        with suppress(IndexError, LedgerUnreachable):
            return self._try(self._idle.pop(), first_use)
        self.close()  # What has ended one has most likely ended all.
        return self._try(self._connect(), first_use)

    def give_back(self, connection: Connection) -> None:
        # One without a schema would not see that the schema has been made.
        if connection.is_broken or connection.schema is None:
            connection.close()
        else:
            self._idle.append(connection)

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    def _try(self, connection: Connection, use: Callable[[Connection], T]) -> tuple[Connection, T]:
        try:
            return connection, use(connection)
        except BaseException:
            self.give_back(connection)
            raise

    def _connect(self) -> Connection:
        """Connect. Threads that queued behind a timeout share it, and do not each wait as long."""
        until, cause, next_step = self._silence
        if time.monotonic() < until:
            raise Silent(cause, next_step)
        try:
            return Connection(self._address)
        except Silent as error:
            self._silence = time.monotonic() + _SILENT_FOR_SECONDS, error.cause, error.next_step
            raise
