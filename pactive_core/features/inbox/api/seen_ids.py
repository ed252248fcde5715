"""Which outside events each source has taken, for as long as the ledger goes back.

The ids are too many for the state, so a cache indexes them. It is only ever filled from the
ledger: missing, damaged or from another ledger, it is built again and changes no result.
"""

import os
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing, suppress

import msgspec

from pactive_core.features.inbox.rules.parse import DIGEST_PREFIX, digest_of
from pactive_core.ledger.root import open_private
from pactive_core.ledger.store import Store
from pactive_core.model.events.provenance import Heard

# Fewer lines than this are read again each time, which is cheaper than a sync of the index.
_LEAST_BYTES_TO_INDEX = 64 * 1024
_SCHEMA = """
CREATE TABLE IF NOT EXISTS taken (source TEXT, id TEXT, PRIMARY KEY (source, id)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS covered (only INTEGER PRIMARY KEY, end INTEGER, tail BLOB);
"""
_QUERY = f"""
SELECT id FROM taken WHERE source = ? AND id IN (SELECT value FROM json_each(?))
UNION ALL SELECT id FROM taken WHERE source = ? AND id GLOB '{DIGEST_PREFIX}*'
"""


def taken_before(store: Store, source_id: str, ids: Collection[str]) -> set[str]:
    """Return those of `ids` that the ledger has. Call it under the lock.

    An id that was masked counts too, though its secret may no longer be known as one.
    """
    found = _ids_and_digests(store, source_id, ids) if ids and store.history.end else set()
    if any(each.startswith(DIGEST_PREFIX) for each in found):
        return {each for each in ids if each in found or digest_of(each) in found}
    return found


def _ids_and_digests(store: Store, source_id: str, ids: Collection[str]) -> set[str]:
    path = store.root.file("cache", "event-ids")
    try:
        store.root.folder("cache")
        open_private(path, "ab").close()
        with closing(sqlite3.connect(path)) as index:
            covered = _update(index, store)
            rows = index.execute(_QUERY, (source_id, msgspec.json.encode(ids).decode(), source_id))
            found = {row[0] for row in rows}
    except (sqlite3.Error, OSError):
        with suppress(OSError):
            os.unlink(path)
        covered, found = 0, set()
    rest = (each for source, each in _ids_after(store, covered) if source == source_id)
    return found | {each for each in rest if each in ids or each.startswith(DIGEST_PREFIX)}


def _update(index: sqlite3.Connection, store: Store) -> int:
    """Bring the index near to the log's end, and return the offset up to which it is complete."""
    index.executescript(_SCHEMA)
    end = store.history.end
    covered, tail = index.execute("SELECT end, tail FROM covered").fetchone() or (0, b"")
    with index, store.storage.open_log() as log:
        if covered > end or log.tail(covered) != tail:
            index.execute("DELETE FROM taken")
            index.execute("DELETE FROM covered")
            covered = 0
        if end - covered < _LEAST_BYTES_TO_INDEX:
            return int(covered)
        index.executemany("INSERT OR IGNORE INTO taken VALUES (?, ?)", _ids_after(store, covered))
        index.execute("REPLACE INTO covered VALUES (1, ?, ?)", (end, log.tail(end)))
        return end


def _ids_after(store: Store, offset: int) -> Iterator[tuple[str, str]]:
    for event in store.history.after(offset, b'"heard":'):
        heard, room = getattr(event, "heard", None), getattr(event, "room", None)
        for each in [heard] if isinstance(heard, Heard) else heard or ():
            assert room
            yield room.source_id, each.id
