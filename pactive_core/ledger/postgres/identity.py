"""Tells a database from a copy of it, and from itself at an earlier time.

Its one row names the transaction that wrote it, and the server, timeline and database in which
that happened. A dump, a clone, a rollback and a failover each change one of these. A copy of the
server's files changes none, so each machine also notes its own last send in its local folder.
"""

import os
from collections.abc import Callable
from contextlib import suppress

from pactive_core.errors import LedgerError
from pactive_core.ledger.postgres.client import Client
from pactive_core.ledger.root import Root, open_private
from pactive_core.ledger.storage import Identity, Origin

LAST_SEND = "last-send"
_NOTE_BYTES = 512
_EARLY_KEPT = 20
_WRITE = "UPDATE pactive_identity SET epoch = $1, place = $2, written_by = pg_current_xact_id()"


class DatabaseIdentity(Identity):
    def __init__(self, root: Root, client: Callable[[], Client]) -> None:
        self._path, self._client = root.file(LAST_SEND), client

    def origin(self, *, remember: bool = False) -> Origin:
        client = self._client()
        head = client.head()
        seq, _ = self._last_send(head.epoch)
        if seq and not client.has_lock:
            client.forget_head()  # The send may be later than the head that this read began with.
        return Origin(head.is_original, seq)

    def sent_early(self) -> set[str]:
        return set(self._last_send(self._client().head().epoch)[1])

    def note_send(self, seq: int, early: list[str]) -> None:
        with suppress(OSError, LedgerError):
            head = self._client().head()
            early = [*self._last_send(head.epoch)[1], *early][-_EARLY_KEPT:]
            note = " ".join([head.epoch, str(seq), *early]).encode().ljust(_NOTE_BYTES)
            with open_private(self._path, "r+b" if os.path.exists(self._path) else "wb") as file:
                file.write(note)

    def detach(self) -> None:
        self._write(self._client().head().epoch, "")

    def renew(self, seq: int) -> None:
        """Begin an epoch, in which what the machines noted in earlier ones does not count."""
        self._write(os.urandom(8).hex(), self._client().locked.place)

    def _write(self, epoch: str, place: str) -> None:
        client = self._client()
        head = client.head()
        client.locked.run((_WRITE, epoch, place))
        client.keep(head._replace(epoch=epoch, is_original=bool(place)))

    def _last_send(self, epoch: str) -> tuple[int, list[str]]:
        """Return the `seq` of this machine's last send in the epoch, and its early one-offs."""
        with suppress(FileNotFoundError, ValueError), open(self._path, "rb", 0) as file:
            noted_epoch, seq, *early = file.read(_NOTE_BYTES).decode().split()
            if noted_epoch == epoch:
                return int(seq), early
        return 0, []
