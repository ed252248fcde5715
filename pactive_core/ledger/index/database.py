"""The index's SQLite file.

SQLite gives transactions and an order, but does not notice a changed byte: it may return a wrong
row, or none. So its rows are whole pages, each with a checksum and the range of keys that it
covers. Whatever is damaged, a lookup either gets the one right page or sees that it did not.
"""

import os
import sqlite3
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from typing import TypeVar
from zlib import crc32

from msgspec import json

from pactive_core.ledger.index.pages import Numbers, Page, Row
from pactive_core.ledger.index.rows import LAYOUT, Position
from pactive_core.ledger.root import open_private
from pactive_core.version import __version__

T = TypeVar("T")

_BUSY_SECONDS = 1
_NOT_THE_FILES_FAULT = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_BUSY)
_TABLES = (
    "CREATE TABLE pages (low BLOB UNIQUE, content BLOB)",
    "CREATE TABLE position (content BLOB)",
)
_PAGE_BEFORE = "SELECT content FROM pages WHERE low < ? ORDER BY low DESC LIMIT 1"


class Damaged(Exception):
    """The file is not as it was written, and has to be built again."""


class Database:
    """The index during one transaction. `position` says how much of the log it covers."""

    def __init__(self, connection: sqlite3.Connection, inode: int) -> None:
        self._connection = connection
        # A copy is not trusted: one that was made during a write has pages of different ages.
        self._seed = crc32(f"{__version__} {LAYOUT} {inode}".encode())
        self._is_new = not connection.execute("SELECT 1 FROM sqlite_master").fetchone()
        self._page = Page() if self._is_new else Page(high="")
        self.position = Position()
        if not self._is_new:
            self.position = self._select(Position, "SELECT content FROM position")

    def rows(self, low: str, high: str, most: int) -> list[Row]:
        """Return the last `most` rows in a range, last first."""
        found: list[Row] = []
        while low < high and len(found) < most:
            page = self._page_before(high)
            found += page.rows(low, high, most - len(found))
            high = page.low
        return found

    def add(self, rows: Mapping[str, Numbers], position: Position) -> None:
        """Add the rows of the log's lines up to `position`."""
        execute, keys = self._connection.execute, sorted(rows)
        if self._is_new:
            for statement in _TABLES:
                execute(statement)
            execute("INSERT INTO pages VALUES (?, ?)", (b"", self._sealed(Page())))
        while keys:
            page = self._page_before(keys[-1] + "\0")
            first = bisect_left(keys, page.low)
            page.add({key: rows[key] for key in keys[first:]})
            del keys[first:]
            kept, *new = ((self._sealed(part), _as_blob(part.low)) for part in page.split())
            if execute("UPDATE pages SET content = ? WHERE low = ?", kept).rowcount != 1:
                raise Damaged
            for part in new:
                execute("INSERT INTO pages (content, low) VALUES (?, ?)", part)
        execute("DELETE FROM position")
        execute("INSERT INTO position VALUES (?)", (self._sealed(position),))

    def _page_before(self, bound: str) -> Page:
        """Return the page for the keys just before `bound`."""
        if not self._page.low < bound <= self._page.high:
            self._page = self._select(Page, _PAGE_BEFORE, _as_blob(bound))
            if not self._page.low < bound <= self._page.high:
                raise Damaged
        return self._page

    def _select(self, kind: type[T], query: str, *arguments: bytes) -> T:
        [stored] = self._connection.execute(query, arguments).fetchone() or [None]
        if not (isinstance(stored, bytes) and stored[:4] == self._checksum(content := stored[4:])):
            raise Damaged
        return json.decode(content, type=kind)

    def _sealed(self, value: Page | Position) -> bytes:
        content = json.encode(value)
        return self._checksum(content) + content

    def _checksum(self, content: bytes) -> bytes:
        return crc32(content, self._seed).to_bytes(4)


@contextmanager
def transaction(path: str, *, write: bool = False) -> Iterator[Database]:
    """Open the file for one transaction, or raise `Damaged` or `OSError`.

    Nothing stays open in between, so the file may be deleted at any time.
    """
    if write:
        with suppress(FileExistsError):
            open_private(path, "xb").close()
    inode = os.stat(path).st_ino
    try:
        with closing(
            sqlite3.connect(path, timeout=_BUSY_SECONDS, isolation_level=None)
        ) as connection:
            if write:
                # Else a damaged pointer could lead to a page's old content, with a right checksum.
                connection.execute("PRAGMA secure_delete = ON")
                connection.execute("PRAGMA cache_spill = OFF")  # Readers wait only for the commit.
            connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield Database(connection, inode)
            connection.execute("COMMIT")
    except (sqlite3.Error, UnicodeDecodeError, MemoryError) as error:
        if getattr(error, "sqlite_errorcode", 0) & 0xFF in _NOT_THE_FILES_FAULT:
            raise OSError(str(error)) from error
        raise Damaged from error


def _as_blob(key: str) -> bytes:
    return key.encode(errors="surrogatepass")
