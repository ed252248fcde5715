"""The writers' lock: an advisory lock of the session, so that it outlasts a commit.

While a session holds it, the server ends that session if it is idle for 10 s. Each write goes
through the session that holds the lock, so a process that has lost the lock can write nothing.
"""

import time
from collections.abc import Callable
from contextlib import suppress

from pactive_core.errors import LedgerBusy, LedgerError
from pactive_core.ledger.postgres import head
from pactive_core.ledger.postgres.connection import Connection
from pactive_core.ledger.postgres.faults import NoTables
from pactive_core.ledger.postgres.head import Head

IDLE_SECONDS = 10.0
WAIT_SECONDS = 20.0
"""How long a writer waits while nothing is written and no long work goes on."""

ADVISORY_LOCKS = """
    SELECT (classid::bigint << 32) | objid::bigint AS lock, pid FROM pg_locks
    WHERE locktype = 'advisory' AND objsubid = 1 AND granted
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"""
_WRITERS, _LONG_WORK = "writers", "long work"
_LIMIT = "set_config('idle_session_timeout', $2, false)"
_LOCK = f"SELECT pg_advisory_lock($1), {_LIMIT}"
_TRY_LOCK = f"SELECT CASE WHEN pg_try_advisory_lock($1) THEN {_LIMIT} END"
_UNLOCK = "SELECT pg_advisory_unlock_all(), set_config('idle_session_timeout', '0', false)"
_IS_HELD = f"SELECT 1 FROM ({ADVISORY_LOCKS}) held WHERE lock = $1"
# A session whose process froze in the middle of an exchange does not count as idle.
_END_STUCK_HOLDER = f"""
    SELECT pg_terminate_backend(pid) FROM ({ADVISORY_LOCKS}) held JOIN pg_stat_activity USING (pid)
    WHERE lock = $1 AND state = 'active' AND wait_event IN ('ClientRead', 'ClientWrite')
        AND state_change < clock_timestamp() - $2::interval"""


def acquire(connection: Connection, url: str, known: int) -> Head:
    """Take the lock, and return the head as of then. The lock is not kept if this fails."""
    lock = _LOCK, connection.key(_WRITERS), _idle_limit()
    seen, give_up_at = None, time.monotonic() + WAIT_SECONDS
    try:
        while True:
            try:
                try:
                    return head.fetch(connection, url, known, lock)
                except NoTables:
                    connection.run(lock)
                    return head.fetch_if_any(connection, url, known)
            except LedgerBusy:
                connection.run((_UNLOCK,))
            with suppress(LedgerError):  # It may be another user's.
                connection.run((_END_STUCK_HOLDER, *lock[1:]))
            version = head.fetch_if_any(connection, url, known).version
            if version != (seen or version) or has_long_holder(connection):
                give_up_at = time.monotonic() + WAIT_SECONDS
            elif time.monotonic() >= give_up_at:
                raise busy(url)
            seen = version
    except BaseException:
        release(connection)
        raise


def try_acquire(connection: Connection, url: str, known: int) -> Head | None:
    """Take the lock if it is free now, and return the head."""
    try:
        if connection.run((_TRY_LOCK, connection.key(_WRITERS), _idle_limit()))[0][0][0]:
            return head.fetch_if_any(connection, url, known)
    except BaseException:
        release(connection)
        raise
    return None


def release(connection: Connection) -> None:
    connection.send_last((_UNLOCK,))


def renew(connection: Connection, still_holds: Callable[[], bool]) -> None:
    """Show the server that the holder is not idle, and other writers that its work is long."""
    with suppress(LedgerError), connection.mutex:  # The holder's next write meets any fault too.
        if still_holds():
            connection.run(("SELECT pg_try_advisory_lock($1)", connection.key(_LONG_WORK)))


def has_long_holder(connection: Connection) -> bool:
    return bool(connection.run((_IS_HELD, connection.key(_LONG_WORK)))[0])


def busy(url: str) -> LedgerBusy:
    return LedgerBusy(
        f"another process has held the lock on {url} for {WAIT_SECONDS:.0f} s",
        "pg_locks shows its session: end that, and try again. Nothing was written.",
    )


def _idle_limit() -> str:
    return f"{IDLE_SECONDS * 1000:.0f}ms"
