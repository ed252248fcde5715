"""All that a read or a change needs to know of the database, which one round trip fetches."""

from datetime import datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

from pactive_core.errors import LedgerError, LedgerUnsupported
from pactive_core.ledger import posix
from pactive_core.ledger.postgres import tables
from pactive_core.ledger.postgres.connection import Connection, Location, Rows, Statement
from pactive_core.ledger.postgres.faults import NoTables
from pactive_core.ledger.root import NO_LEDGER
from pactive_core.ledger.storage import TAIL_BYTES

_AHEAD_BYTES = 128 * 1024


def rows_between(generation: str, low: str, high: str) -> str:
    """Return the query for the log's rows that reach from one offset to another."""
    return f"""
        SELECT start, lines FROM pactive_log
        WHERE generation = {generation} AND start <= {high} AND start >= coalesce((
            SELECT max(start) FROM pactive_log WHERE generation = {generation} AND start <= {low}
        ), 0)"""


# A row that was loaded from a dump has another `xmin` than the transaction that it names.
_HEAD = f"""
    WITH head AS MATERIALIZED (
        SELECT layout, generation, watermark, epoch,
            CASE WHEN identity.xmin = written_by::xid THEN place END,
            coalesce((
                SELECT start + length(lines) FROM pactive_log log
                WHERE log.generation = head.generation ORDER BY start DESC LIMIT 1), 0)
        FROM pactive_head head, pactive_identity identity)
    SELECT clock_timestamp(), head.*, starts, parts FROM head, LATERAL (
        SELECT array_agg(start) starts, array_agg(lines) parts
        FROM ({rows_between("head.generation", "$1", "$2")}) found) recent"""


class ClockReading(NamedTuple):
    """One reading of the database's clock, which goes on by a local one that is never set."""

    at: datetime
    local: float

    @staticmethod
    def read(at: datetime) -> "ClockReading":
        return ClockReading(at, posix.awake_seconds() + posix.suspended_seconds())

    def age(self) -> float:
        return ClockReading.read(self.at).local - self.local

    def now(self) -> datetime:
        return self.at + timedelta(seconds=max(0, self.age()))


class Window(NamedTuple):
    """Some of the log's bytes."""

    start: int = 0
    content: bytes = b""

    @staticmethod
    def of(rows: Rows, start: int, end: int) -> "Window":
        """Join the rows. One that was deleted or changed in length reads as a damaged line."""
        rows = sorted(rows)
        if not rows or rows[0][0] > start:
            rows.insert(0, (start, b""))
        first, parts = rows[0][0], []
        for (at, lines), (following, _) in pairwise(rows):
            room = following - at
            parts.append(
                lines if len(lines) == room else lines[: room - 1].ljust(room - 1, b"?") + b"\n"
            )
        whole = b"".join([*parts, rows[-1][1]]).ljust(end - first, b"?")
        return Window(first, whole[: max(0, end - first)])


class Head(NamedTuple):
    """The database at one instant."""

    clock: ClockReading
    place: str
    schema: str | None
    exists: bool = False
    """False before the first write has made the tables."""
    generation: int = 0
    size: int = 0
    watermark: bytes | None = None
    epoch: str = ""
    """A random word that is new whenever the identity is renewed."""
    is_original: bool = False
    recent: Window = Window()

    @property
    def location(self) -> Location:
        return Location(self.place, self.schema, self.size > 0)

    @property
    def version(self) -> str:
        return version_of(self.generation, self.size)


def version_of(generation: int, size: int) -> str:
    return f"{generation}:{size}" if size else NO_LEDGER


def fetch(connection: Connection, url: str, known: int, *before: Statement) -> Head:
    """Return the head, with the lines around the offset `known`. `before` is run first."""
    low, high = max(0, known - TAIL_BYTES), known + _AHEAD_BYTES
    rows = connection.run(*before, (_HEAD, low, high))[-1]
    if len(rows) != 1:
        raise LedgerError(
            f"the tables of {url} are incomplete", "If a restore is under way, wait for its end."
        )
    now, layout, generation, watermark, epoch, place, size, starts, parts = rows[0]
    if layout != tables.LAYOUT:
        raise LedgerUnsupported(f"a newer pactive made the tables of {url}", "Upgrade this one.")
    recent = Window.of([*zip(starts or (), parts or (), strict=True)], low, min(high, size))
    is_original = place == connection.place
    where = ClockReading.read(now), connection.place, connection.schema
    return Head(*where, True, generation, size, watermark, epoch, is_original, recent)


def fetch_if_any(connection: Connection, url: str, known: int) -> Head:
    """Return the head, which is that of an empty log if there are no tables."""
    try:
        return fetch(connection, url, known)
    except NoTables:
        if tables.exist(connection):  # They have just been made, or else some are missing.
            return fetch(connection, url, known)
        [[(now,)]] = connection.run(("SELECT clock_timestamp()",))
        return Head(ClockReading.read(now), connection.place, connection.schema)
