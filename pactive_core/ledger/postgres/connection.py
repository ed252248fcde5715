"""One connection, which sends several statements in one round trip and never waits for long.

It uses psycopg's libpq layer, since a cursor has no time limit for a server that stays silent.
"""

import os
import select
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from hashlib import blake2b
from itertools import count
from typing import Any, NamedTuple
from weakref import WeakSet

import psycopg
from psycopg.adapt import Transformer
from psycopg.pq import ConnStatus, DiagnosticField, ExecStatus, Format
from psycopg.pq.abc import PGresult

from pactive_core.errors import LedgerError, LedgerUnreachable, LedgerUnsupported
from pactive_core.ledger.postgres import faults
from pactive_core.ledger.postgres.address import Address

Statement = tuple[str, *tuple[object, ...]]
"""SQL, and the values of its `$1`, `$2` and so on."""
Rows = list[tuple[Any, ...]]

SILENCE_SECONDS = 15.0
"""How long the server may send nothing, while an answer is due."""
_READ_SECONDS = 0.05
"""An older libpq may leave the end of a large TLS record unread, where no poll sees it."""

_DEFAULTS = {
    "connect_timeout": "5",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "keepalives_count": "3",
    "tcp_user_timeout": "15000",
    "fallback_application_name": "pactive",
}
_SETTINGS = {
    "default_transaction_isolation": "read committed",  # What is read after the lock is current.
    "idle_in_transaction_session_timeout": "10s",
    "idle_session_timeout": "0",
    "lock_timeout": "4s",
    "statement_timeout": "0",
    "tcp_keepalives_idle": "5",  # With these, the session of a machine that has vanished ends.
    "tcp_keepalives_interval": "2",
    "tcp_keepalives_count": "3",
    "tcp_user_timeout": "15000",
    "plan_cache_mode": "force_generic_plan",
    "enable_seqscan": "off",  # A plan that was made for a short log is kept as the log grows.
    "enable_bitmapscan": "off",
    "jit": "off",
    "TimeZone": "UTC",
}
_SET = "SELECT " + ", ".join(f"set_config('{k}', '{v}', false)" for k, v in _SETTINGS.items())
_BE_DURABLE = """
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') <> 'remote_apply'"""
_SET_SCHEMA = "SELECT set_config('search_path', quote_ident($1), false) WHERE $1::text IS NOT NULL"
# A schema that is made later must not hide the ledger. But a path in the URL asks for its first.
_KEEP_TO_SCHEMA = """
    SELECT name::text, set_config('search_path', quote_ident(name), false)
    FROM coalesce((
        SELECT nspname FROM pg_class JOIN pg_namespace schema ON schema.oid = relnamespace
        WHERE pg_class.oid = to_regclass('pactive_log') AND CASE WHEN nspname <> current_schema()
            THEN (SELECT source <> 'client' FROM pg_settings WHERE name = 'search_path') END
    ), current_schema()) name WHERE name IS NOT NULL"""
# The name of a WAL file begins with the timeline, which a rollback or a failover changes.
_PLACE = """
    SELECT CASE WHEN NOT pg_is_in_recovery() THEN concat_ws(' ',
        (SELECT system_identifier FROM pg_control_system()),
        left(pg_walfile_name(pg_current_wal_lsn()), 8),
        (SELECT oid FROM pg_database WHERE datname = current_database())) END"""
_ENDED_WHILE_IDLE = "57P05", "25P03"

_open: WeakSet["Connection"] = WeakSet()


class Location(NamedTuple):
    """Where a ledger is, by whatever URL it was reached."""

    place: str
    """The server's id, its timeline and the database's id."""
    schema: str | None
    has_ledger: bool = False

    def continues(self, earlier: "Location | None") -> bool:
        """Whether this is the same schema of the same database, perhaps after a failover."""
        if earlier is None or self.schema is None or self.schema != earlier.schema:
            return False
        return self.place.split()[::2] == earlier.place.split()[::2]


class _Driver(psycopg.Connection[Any]):
    def __del__(self, *_: object) -> None:
        """Give no warning: libpq's object closes the socket when it is collected."""


class Connection:
    """A session on the server. Threads may share it. Once it `is_broken`, it is of no more use."""

    def __init__(self, address: Address, *, with_secrets: bool = True) -> None:
        self._address = address
        self._driver = _connect(address, with_secrets)
        self._pq = self._driver.pgconn
        if password := self._pq.password:
            address.password_used = password.decode(errors="replace")
        self.fd = self._pq.socket
        self.is_broken = False
        self.mutex = threading.RLock()
        self._loader = Transformer(self._driver)
        self._prepared: dict[str, bytes] = {}
        self._numbers = count()
        self._unanswered = 0
        _open.add(self)
        try:
            self.schema, self.place = self._begin()
        except BaseException:
            self.close()
            raise

    def key(self, name: str) -> int:
        """Return the number of this ledger's advisory lock by that name."""
        digest = blake2b(repr(("pactive", self.schema, name)).encode(), digest_size=8).digest()
        return int.from_bytes(digest) >> 1

    @property
    def channel(self) -> str:
        """The name under which this ledger's writes are announced."""
        return f"pactive_{self.key('channel')}"

    def run(self, *statements: Statement, commits: bool = False, patience: float = 0) -> list[Rows]:
        """Run the statements as one transaction, and return the rows of each.

        With `commits`, the error for a lost answer says that the outcome is not known.
        """
        with self.mutex:
            was_sent, results = False, list[PGresult]()
            try:
                self._catch_up()
                was_sent, known = True, len(self._prepared)
                self._send(statements)
                self._receive(results, patience or SILENCE_SECONDS)
            except (psycopg.OperationalError, TimeoutError) as error:
                self.is_broken = True
                raise self._lost(error, results, commits and was_sent) from None
            except BaseException:
                self.is_broken = True  # An interrupt leaves the exchange half done.
                raise
            if failure := _failure_among(results):
                self._prepared = dict([*self._prepared.items()][:known])
                raise faults.refused(self._address.url, *failure)
            kept = (each for each in results if each.command_status)  # A prepare has none.
            return [self._rows(each) for each in kept]

    def send_last(self, statement: Statement) -> None:
        """Send a statement without waiting for its answer. If that fails, the session ends."""
        with self.mutex:
            was_broken, self.is_broken = self.is_broken, True
            with suppress(psycopg.OperationalError):
                if not was_broken:
                    self._send([statement])
                    self.is_broken = bool(self._pq.flush())
            if self.is_broken:
                self.close()

    def notifications(self) -> Iterator[str]:
        """Yield the payloads that have come in."""
        self.run()
        while notification := self._pq.notifies():
            yield notification.extra.decode(errors="replace")

    def close(self) -> None:
        with self.mutex:
            self.is_broken = True
            _open.discard(self)
            self._driver.close()

    def _begin(self) -> tuple[str | None, str]:
        """Set the session up. Return its schema, and what tells this database from a copy."""
        url, version = self._address.url, self._pq.server_version // 10000
        if version < faults.OLDEST_SERVER:
            raise LedgerUnsupported(
                f"{url} runs PostgreSQL {version}",
                f"pactive needs version {faults.OLDEST_SERVER} or later.",
            )
        self._pq.enter_pipeline_mode()
        set_up = (_SET,), (_BE_DURABLE,), (_SET_SCHEMA, self._address.schema)
        *_, schema, [(place,)] = self.run(*set_up, (_KEEP_TO_SCHEMA,), (_PLACE,))
        if place is None:
            raise LedgerUnreachable(
                f"{url} is a read-only standby", "Give the URL of the primary server."
            )
        return schema[0][0] if schema else None, place

    def _catch_up(self) -> None:
        """Read what is left over, and raise if the server has closed its end meanwhile."""
        if self.is_broken:
            raise psycopg.OperationalError("it was closed")
        while self._unanswered:
            self._receive(results := list[PGresult](), SILENCE_SECONDS)
            if failure := _failure_among(results):
                raise psycopg.OperationalError(failure[1])
        while _poll(self.fd, select.POLLIN, 0):
            self._pq.consume_input()

    def _send(self, statements: Sequence[Statement]) -> None:
        for sql, *values in statements:
            if sql not in self._prepared:
                self._prepared[sql] = f"pactive_{next(self._numbers)}".encode()
                self._pq.send_prepare(self._prepared[sql], sql.encode())
            formats = [Format(isinstance(each, bytes)) for each in values]
            encoded = [v if v is None or isinstance(v, bytes) else str(v).encode() for v in values]
            self._pq.send_query_prepared(self._prepared[sql], encoded, formats, Format.BINARY)
        if statements:
            self._pq.pipeline_sync()
            self._unanswered += 1

    def _receive(self, results: list[PGresult], patience: float) -> None:
        """Add the results of one round trip to `results`."""
        silent_for = 0.0
        while self._unanswered:
            while (is_sending := self._pq.flush()) or self._pq.is_busy():
                events = select.POLLIN | (is_sending and select.POLLOUT)
                is_ready = _poll(self.fd, events, _READ_SECONDS)
                if (silent_for := 0 if is_ready else silent_for + _READ_SECONDS) > patience:
                    raise TimeoutError(f"it did not answer for {patience:.0f} s")
                self._pq.consume_input()
            result = self._pq.get_result()
            if result and result.status == ExecStatus.PIPELINE_SYNC:
                self._unanswered -= 1
                return
            if result:
                results.append(result)
            if self._pq.status == ConnStatus.BAD:
                raise psycopg.OperationalError("the server closed it")

    def _rows(self, result: PGresult) -> Rows:
        if not result.ntuples:
            return []
        self._loader.set_pgresult(result)
        return self._loader.load_rows(0, result.ntuples, tuple)

    def _lost(self, error: Exception, results: list[PGresult], was_sent: bool) -> LedgerError:
        code, reason = _failure_among(results) or ("", "")
        timed_out = isinstance(error, TimeoutError)
        reason = reason or (str(error) if timed_out else "the server or the network closed it")
        in_doubt = was_sent and code not in _ENDED_WHILE_IDLE
        return faults.lost(self._address.url, reason, in_doubt=in_doubt, timed_out=timed_out)

    def _leave_to_the_parent(self) -> None:
        """Close a forked child's copy of the socket, with no goodbye to the server."""
        self.mutex = threading.RLock()
        if self._pq.status != ConnStatus.BAD:  # Else libpq has closed it, and the number is free.
            null = os.open(os.devnull, os.O_RDWR)
            os.dup2(null, self.fd, inheritable=False)
            os.close(null)
        self.close()


def _connect(address: Address, with_secrets: bool) -> _Driver:
    parameters: dict[str, Any] = _DEFAULTS | address.parameters(with_secrets=with_secrets)
    if "," in parameters.get("host", ""):
        parameters.setdefault("target_session_attrs", "primary")
    parameters["client_encoding"] = "UTF8"
    try:
        return _Driver.connect(**parameters)
    except psycopg.Error as error:  # It holds the password, so it is not chained.
        timed_out = isinstance(error, psycopg.errors.ConnectionTimeout)
        message = address.without_secrets(str(error))
    raise faults.at_login(address.url, message, timed_out=timed_out)


def _failure_among(results: list[PGresult]) -> tuple[str, str] | None:
    """Return the SQLSTATE and the message of the first error."""
    for result in results:
        if result.status == ExecStatus.FATAL_ERROR:
            fields = DiagnosticField.SQLSTATE, DiagnosticField.MESSAGE_PRIMARY
            code, message = (result.error_field(each) or b"" for each in fields)
            return code.decode(), message.decode(errors="replace")
    return None


def _poll(fd: int, events: int, seconds: float) -> bool:
    poller = select.poll()  # `select` refuses descriptors above 1023.
    poller.register(fd, events)
    return bool(poller.poll(1000 * seconds))


def _leave_all_to_the_parent() -> None:
    for connection in list(_open):
        connection._leave_to_the_parent()


os.register_at_fork(after_in_child=_leave_all_to_the_parent)
