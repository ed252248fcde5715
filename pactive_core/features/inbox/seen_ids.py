"""Which outside events each source has taken, for as long as the ledger goes back.

The ids are too many for the state, so a cache indexes them. It is only ever filled from the
ledger: missing, damaged or from another ledger, it is built again and changes no result.
"""

import os
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from typing import BinaryIO

import msgspec

from pactive_core.features.inbox.rules.masking import DIGEST_PREFIX, digest_of
from pactive_core.ledger import codec
from pactive_core.ledger.history import History
from pactive_core.ledger.root import Root, open_private
from pactive_core.model.events.provenance import Heard

_TAIL_BYTES = 1024
# Fewer lines than this are read again each time, which is cheaper than a sync of the index.
_LEAST_BYTES_TO_INDEX = 64 * 1024
_KEY = b'"heard":'
_SCHEMA = """
CREATE TABLE IF NOT EXISTS taken (source TEXT, id TEXT, PRIMARY KEY (source, id)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS covered (only INTEGER PRIMARY KEY, end INTEGER, tail BLOB);
"""


def taken_before(root: Root, history: History, source_id: str, ids: Collection[str]) -> set[str]:
    """Those of `ids` that the ledger has, up to the end of `history`. Call it under the lock.

    An id that was masked counts too, though its secret may no longer be known as one.
    """
    found = _ids_and_digests(root, history, source_id, ids)
    if any(each.startswith(DIGEST_PREFIX) for each in found):
        return {each for each in ids if each in found or digest_of(each) in found}
    return found


def _ids_and_digests(
    root: Root, history: History, source_id: str, ids: Collection[str]
) -> set[str]:
    if not (ids and history.end):
        return set()
    path = root.file("cache", "event-ids")
    with open(root.ledger, "rb") as ledger:
        try:
            root.folder("cache")
            open_private(path, "ab").close()
            with closing(sqlite3.connect(path)) as index:
                return _ask(index, ledger, history, source_id, ids)
        except (sqlite3.Error, OSError):
            with suppress(OSError):
                os.unlink(path)
            return _among(_ids_between(history, ledger, 0), source_id, ids)


def _ask(
    index: sqlite3.Connection,
    ledger: BinaryIO,
    history: History,
    source_id: str,
    ids: Collection[str],
) -> set[str]:
    end = history.end
    index.executescript(_SCHEMA)
    covered, tail = index.execute("SELECT end, tail FROM covered").fetchone() or (0, b"")
    with index:
        if covered > end or _tail_of(ledger, covered) != tail:
            index.execute("DELETE FROM taken")
            index.execute("DELETE FROM covered")
            covered = 0
        if end - covered >= _LEAST_BYTES_TO_INDEX:
            news = _ids_between(history, ledger, covered)
            index.executemany("INSERT OR IGNORE INTO taken VALUES (?, ?)", news)
            index.execute("REPLACE INTO covered VALUES (1, ?, ?)", (end, _tail_of(ledger, end)))
            covered = end
    rows = index.execute(
        "SELECT id FROM taken WHERE source = ? AND id IN (SELECT value FROM json_each(?))"
        f" UNION ALL SELECT id FROM taken WHERE source = ? AND id GLOB '{DIGEST_PREFIX}*'",
        (source_id, msgspec.json.encode(ids).decode(), source_id),
    )
    return {row[0] for row in rows} | _among(_ids_between(history, ledger, covered), source_id, ids)


def _among(found: Iterator[tuple[str, str]], source_id: str, ids: Collection[str]) -> set[str]:
    own = (event_id for source, event_id in found if source == source_id)
    return {each for each in own if each in ids or each.startswith(DIGEST_PREFIX)}


def _tail_of(ledger: BinaryIO, end: int) -> bytes:
    return os.pread(ledger.fileno(), min(end, _TAIL_BYTES), max(0, end - _TAIL_BYTES))


def _ids_between(history: History, ledger: BinaryIO, offset: int) -> Iterator[tuple[str, str]]:
    end = history.end
    ledger.seek(offset)
    for block in codec.blocks(ledger) if offset < end else ():
        for line in codec.split(block) if _KEY in block else [block[:-1]]:
            if offset < end and _KEY in line:
                event = history.decode_at(offset, line)
                heard, room = getattr(event, "heard", None), getattr(event, "room", None)
                for each in [heard] if isinstance(heard, Heard) else heard or ():
                    assert room
                    yield room.source_id, each.id
            offset += len(line) + 1
