"""`Storage` as tables in PostgreSQL, which any number of machines share."""

import os
from collections.abc import Iterable
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext, suppress
from datetime import datetime
from functools import partial

from pactive_core.errors import LedgerError, LedgerGone, LedgerUnreachable
from pactive_core.ledger.local_locks import LOCK_FOLDER, LocalLocks
from pactive_core.ledger.postgres import heartbeats, local_folder, locking, log
from pactive_core.ledger.postgres.address import Address
from pactive_core.ledger.postgres.background import BackgroundConnection, Subscription
from pactive_core.ledger.postgres.client import Client
from pactive_core.ledger.postgres.connection import Connection, Statement
from pactive_core.ledger.postgres.faults import NoTables
from pactive_core.ledger.postgres.head import Head
from pactive_core.ledger.postgres.identity import DatabaseIdentity
from pactive_core.ledger.postgres.machine_id import MachineId
from pactive_core.ledger.postgres.watch import DatabaseWatch
from pactive_core.ledger.root import Root
from pactive_core.ledger.storage import Held, Log, Machine, Storage, Watch

_SAVE_FILE = """
    INSERT INTO pactive_files VALUES ($1, $2)
    ON CONFLICT (name) DO UPDATE SET content = excluded.content"""


class _Subscribed(Held):
    """A lock that the background connection holds for this process."""

    def __init__(self, background: BackgroundConnection, subscription: Subscription) -> None:
        self._remove, self._pid = partial(background.remove, subscription), os.getpid()
        self.fault = background.add(subscription)

    def release(self) -> None:
        if self._pid == os.getpid():
            self._remove()


class PostgresStorage(LocalLocks, Storage):
    """The storage of many machines. `base` is its local folder, or the folder to keep that in."""

    def __init__(self, base: Root, address: Address) -> None:
        try:
            root = local_folder.set_up(base, address)
            self._machine_id, self._location = MachineId(root), local_folder.last_location(root)
            address.usual_passfile = local_folder.usual_passfile(root)
        except OSError as error:
            raise LedgerError(
                f"cannot make the database's local folder in {base.path}: {error.strerror}",
                "Set PACTIVE_STATE_DIR to a folder that you can write to.",
            ) from error
        self._machine = self._machine_id.id
        # The locks in a folder that was copied here name the processes of another machine.
        super().__init__(root, f"{LOCK_FOLDER}-{self._machine.rpartition('#')[2]}")
        self.name = self.database = address.url
        self.identity = DatabaseIdentity(root, self._client)
        self._address = address
        self._had_ledger, root.had_ledger = root.had_ledger, True
        if self._location and self._location.has_ledger:
            self._had_ledger, address.schema = True, self._location.schema
        self._is_dropped = self._is_listed = False
        self._by_process: dict[int, tuple[Client, BackgroundConnection]] = {}

    @property
    def machine(self) -> str:
        return self._machine

    def now(self) -> datetime:
        return self._client().now()

    def close(self) -> None:
        self._client().close()

    def secrets(self) -> dict[str, str]:
        return self._address.secrets()

    def connects_without_password(self) -> bool:
        try:
            with closing(Connection(self._address, with_secrets=False)):
                return True
        except LedgerUnreachable:
            raise
        except LedgerError:
            return False

    def require_present(self) -> None:
        super().require_present()
        if self._is_dropped:
            raise LedgerGone(
                f"the ledger's tables are gone from {self.name}",
                "Restore them. To begin a new ledger instead, delete"
                f" {local_folder.location_file(self.root)} and start again.",
            )

    # The log

    def reading(self) -> AbstractContextManager[object]:
        return self._client().reading()

    def open_log(self) -> AbstractContextManager[Log]:
        if self.root.pins:
            super().require_present()
        client = self._client()
        return nullcontext(log.DatabaseLog(client, client.head()))

    def read_watermark(self) -> bytes | None:
        return self._client().head().watermark

    def lock(self) -> AbstractContextManager[object]:
        return self._client().lock()

    def try_lock(self) -> AbstractContextManager[object] | None:
        return self._client().try_lock()

    def renew_lock(self) -> None:
        self._client().renew_lock()

    def has_long_writer(self) -> bool:
        return self._client().use(locking.has_long_holder)

    def append(self, lines: bytes, end: int, watermark: bytes | None, torn: str | None) -> str:
        client, also = self._client(), []
        if not self._is_listed:
            also = self._listing(client.locked, made_round=False)
        version = log.append(client, lines, end, watermark, torn, *also)
        self._is_listed = True
        return version

    def write_watermark(self, content: bytes) -> None:
        client = self._client()
        client.forget_head()
        client.locked.run((log.SET_WATERMARK, content), commits=True)

    def replace_log(self, blocks: Iterable[bytes], original: str | None) -> None:
        log.replace(self._client(), blocks, original)

    def watch(self) -> Watch:
        return DatabaseWatch(self._background, self._last_version)

    # Stored files

    def save_file(self, name: str, content: bytes) -> None:
        client = self._client()
        client.require_tables()
        client.use(lambda connection: connection.run((_SAVE_FILE, name, content)))

    def read_file(self, name: str) -> bytes | None:
        rows = self._client().query(("SELECT content FROM pactive_files WHERE name = $1", name))
        return rows[0][0] if rows else None

    def file_names(self) -> list[str]:
        rows = self._client().query(("SELECT name FROM pactive_files ORDER BY name",))
        return [name for (name,) in rows]

    def remove_file(self, name: str) -> None:
        self._client().query(("DELETE FROM pactive_files WHERE name = $1", name))

    # Liveness, as every machine sees it

    def hold_worker(self, id: str) -> Held:
        self._client().require_tables()
        if not self._background().was_just_away:
            self._client().query(heartbeats.remove_dead_workers())
        held = _Subscribed(
            self._background(), Subscription(lock=heartbeats.worker_lock(id), worker=id)
        )
        if held.fault:
            held.release()
            raise held.fault
        return held

    def live_workers(self) -> set[str]:
        return heartbeats.live_workers(self._client(), spare_all=self._background().was_just_away)

    def machines(self) -> list[Machine]:
        earlier, since = self._machine_id.earlier_ids(), self._machine_id.since
        return [
            # One that has made a round since this one came is another host.
            each
            if each.last_round_at and each.last_round_at.timestamp() > since
            else each._replace(take_over=earlier.get(each.id))
            for each in heartbeats.machines(self._client())
        ]

    def stamp_round(self) -> None:
        def stamp(connection: Connection) -> None:
            listing = self._listing(connection, made_round=True)
            connection.run(("SELECT set_config('synchronous_commit', 'off', true)",), *listing)

        with suppress(NoTables):  # A round with no ledger creates nothing.
            self._client().use(stamp)

    def lock_daemon(self) -> AbstractContextManager[object]:
        with ExitStack() as held:
            held.enter_context(super().lock_daemon())
            shown = Subscription(lock=heartbeats.daemon_lock(self._machine))
            held.callback(_Subscribed(self._background(), shown).release)
            return held.pop_all()

    def _listing(self, connection: Connection, *, made_round: bool) -> list[Statement]:
        folder = os.fsencode(self.root.path)
        return heartbeats.show_machine(connection, self._machine, folder, made_round=made_round)

    def _client(self) -> Client:
        return self._of_this_process()[0]

    def _background(self) -> BackgroundConnection:
        return self._of_this_process()[1]

    def _of_this_process(self) -> tuple[Client, BackgroundConnection]:
        """Return this process's connections. A forked child makes its own."""
        if (pid := os.getpid()) not in self._by_process:
            new = Client(self._address, self._check), BackgroundConnection(self._address)
            self._by_process.setdefault(pid, new)
        return self._by_process[pid]

    def _last_version(self) -> str:
        return last.version if (last := self._client().last) else ""

    def _check(self, head: Head) -> None:
        """Refuse to go on without the tables of a ledger that was seen, so that none is begun."""
        self._is_dropped = self._had_ledger and not head.exists
        self._had_ledger |= head.size > 0
        if self._is_dropped:
            self.require_present()
        if head.location != self._location and (head.size or not self._had_ledger):
            self._location = head.location
            self._address.schema = head.schema if head.size else None
            local_folder.note_location(self.root, head.location)
