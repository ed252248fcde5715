"""Reads and writes the log's rows, as if they were one file."""

from collections.abc import Iterable

from pactive_core.errors import LedgerError
from pactive_core.ledger.postgres.client import Client
from pactive_core.ledger.postgres.connection import Statement
from pactive_core.ledger.postgres.head import Head, Window, rows_between, version_of
from pactive_core.ledger.postgres.tables import ROW_BYTES
from pactive_core.ledger.storage import TAIL_BYTES, Log, LogReplaced

SET_WATERMARK = "UPDATE pactive_head SET watermark = $1"

_LEAST_READ_BYTES = 8 * 1024
_STEP_BYTES = 1024 * 1024
_WHOLE_LOG_SECONDS = 600
_READ = f"""
    SELECT start, lines FROM pactive_head LEFT JOIN ({rows_between("$1", "$2", "$3")}) found ON true
    WHERE generation = $1"""
_INSERT = f"""
    INSERT INTO pactive_log
    SELECT $1, $2::bigint + at, substring($3::bytea FROM at + 1 FOR {ROW_BYTES})
    FROM generate_series(0, length($3::bytea) - 1, {ROW_BYTES}) at"""
_NOTIFY = "SELECT pg_notify($1, $2)"
_SET_ASIDE = """
    INSERT INTO pactive_files
    SELECT $3, coalesce(string_agg(
        substring(lines FROM greatest(0, $2 - start)::integer + 1), '' ORDER BY start), '')
    FROM pactive_log WHERE generation = $1 AND start + length(lines) > $2::bigint"""
_DELETE_FROM = "DELETE FROM pactive_log WHERE generation = $1 AND start >= $2"
_CUT_AT = """
    UPDATE pactive_log SET lines = substring(lines FOR ($2 - start)::integer)
    WHERE generation = $1 AND start + length(lines) > $2::bigint"""


class DatabaseLog(Log):
    """The log as of one head. It holds no connection, so a slow reader costs the server nothing."""

    def __init__(self, client: Client, head: Head) -> None:
        self.size, self.version = head.size, head.version
        self._client, self._generation = client, head.generation
        self._recent = self._last_read = head.recent

    def read(self, start: int, size: int) -> bytes:
        end = min(start + size, self.size)
        if end <= start:
            return b""
        for at, content in (self._recent, self._last_read):
            if at <= start and end <= at + len(content):
                break
        else:
            at, content = self._last_read = self._fetch(start, end)
        return content[start - at : end - at]

    def _fetch(self, start: int, end: int) -> Window:
        end = min(max(end, start + _LEAST_READ_BYTES), self.size)
        if rows := self._client.query((_READ, self._generation, start, end)):
            return Window.of([row for row in rows if row[0] is not None], start, end)
        self._client.forget_head()
        raise LogReplaced(
            f"the log in {self._client.url} was rewritten while it was being read", "Try again."
        )


def append(
    client: Client,
    lines: bytes,
    end: int,
    watermark: bytes | None,
    torn: str | None,
    *also: Statement,
) -> str:
    """Insert, announce and commit in one round trip. The primary key refuses a stale `end`."""
    connection, head = client.locked, client.head()
    generation, size = head.generation, end + len(lines)
    statements: list[Statement] = []
    if torn:
        place = generation, end
        statements += (_SET_ASIDE, *place, torn), (_DELETE_FROM, *place), (_CUT_AT, *place)
    statements.append((_INSERT, generation, end, lines))
    if watermark:
        statements.append((SET_WATERMARK, watermark))
    client.forget_head()
    announce = _NOTIFY, connection.channel, version_of(generation, size)
    connection.run(*statements, *also, announce, commits=True)
    recent = Window(size - len(tail := lines[-TAIL_BYTES:]), tail)
    head = head._replace(size=size, watermark=watermark or head.watermark, recent=recent)
    return client.keep(head).version


def replace(client: Client, blocks: Iterable[bytes], original: str | None) -> None:
    """Write the next generation beside this one, which `blocks` may be reading, and switch."""
    connection, old = client.locked, client.head().generation
    size, pending = 0, bytearray()
    try:
        connection.run(("BEGIN",))
        for block in blocks:
            pending += block
            while len(pending) >= _STEP_BYTES:
                connection.run((_INSERT, old + 1, size, bytes(pending[:_STEP_BYTES])))
                size += _STEP_BYTES
                del pending[:_STEP_BYTES]
        client.renew_lock()
        connection.run(
            (_INSERT, old + 1, size, bytes(pending)),
            *([(_SET_ASIDE, old, 0, original)] if original else []),
            (_DELETE_FROM, old, 0),
            ("UPDATE pactive_head SET generation = $1", old + 1),
            (_NOTIFY, connection.channel, version_of(old + 1, size + len(pending))),
            patience=_WHOLE_LOG_SECONDS,
        )
    except BaseException:
        try:
            connection.run(("ROLLBACK",))
        except LedgerError:
            connection.close()
        raise
    client.forget_head()
    connection.run(("COMMIT",), commits=True)
