"""`ledger copy`: moves a ledger to another storage, in steps that a crash may cut anywhere.

1. Verify the ledger, and refuse while anything is on its way out.
2. Write its files and its log to the new place. That log ends in `arriving`, and takes no change.
3. Record `moved` in the old ledger, which then takes no change.
4. Record `arrived` in the new one, which goes on from there.

Steps 2 and 3 hold the old ledger's lock. Until 3 the old one is in use as ever, and the same
command starts again. After 3 it only has to take step 4.
"""

import os
import re
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import partial

from pactive_core.admin.copy_checks import require_at_rest, warnings
from pactive_core.errors import InvalidValue, LedgerDamaged, LedgerGone, NotFound, WrongState
from pactive_core.features.inbox.jobs import attachments
from pactive_core.ledger import checksum, codec, posix, progress
from pactive_core.ledger.integrity.verify import verify
from pactive_core.ledger.opening import open_storage
from pactive_core.ledger.storage import Storage, unreadable
from pactive_core.ledger.store import Store
from pactive_core.model.change import Change
from pactive_core.model.events.base import Actor, Event
from pactive_core.model.events.machines import Copied
from pactive_core.model.events.moving import Arrived, Arriving, Moved
from pactive_core.model.records import View
from pactive_core.model.state import State
from pactive_core.runtime.adapters import logins
from pactive_core.runtime.transcripts import files as transcripts

_BLOCK_BYTES = 1024 * 1024


class Copy(View, frozen=True, kw_only=True):
    """What `ledger.copy` did, or with `copied` false, would do."""

    copied: bool
    to: str
    """The folder, or the database's URL without its password."""
    state_dir: str
    """The new state root. For a database, it is this machine's local folder."""
    events: int
    files: int
    """How many long answers, artifacts and other stored files go with the log."""
    paused: bool
    """Whether the new ledger is paused, as the old one was."""
    warnings: tuple[str, ...] = ()


def _storage_at(place: str | os.PathLike[str], beside: Storage) -> Storage:
    """Return a folder's storage, or a database's, whose local folder is in the same state root."""
    if not (place := os.fspath(place)).strip() or "\0" in place:
        raise InvalidValue("the place to copy to is empty, or holds a NUL")
    # What only looks like a URL is refused as one, since it may have a password.
    is_database = re.match(r"\s*([\w+]+:/|\w+\s*=)", place)
    return open_storage(beside.root.path, place) if is_database else open_storage(place)


def copy(old: Store, to: str | os.PathLike[str], actor: Actor, confirm: bool) -> Copy:
    """Move the ledger, or finish a move that was cut short."""
    with closing(_storage_at(to, old.storage)) as storage:
        new = Store(storage, old.schema, None if storage.database else old.now, None)
        return _Steps(old, new, actor).take(confirm)


class _Steps:
    def __init__(self, old: Store, new: Store, actor: Actor) -> None:
        self._old, self._new, self._actor = old, new, actor
        self._from, self._to = _place_of(old.storage), _place_of(new.storage)

    def take(self, confirm: bool) -> Copy:
        old = self._old
        self._require_another_place()
        with old.read() as (state, _):
            moved = state.move if isinstance(state.move, Moved) else None
            events, is_paused = state.seq, state.paused
            said = warnings(old, self._new, state)
            if moved:
                is_paused = self._require_our_copy(state, moved)
            else:
                self._require_ready(state)
        files = len(old.storage.file_names())
        if not moved:
            self._verify()
        if confirm:
            self._new.change(partial(self._arrive, moved or old.change(self._leave)))
            with self._new.read() as (state, _):
                is_paused = state.paused
        return Copy(
            copied=confirm,
            to=self._to,
            state_dir=self._new.root.path,
            events=events,
            files=files,
            paused=is_paused,
            warnings=said,
        )

    def _require_another_place(self) -> None:
        old, new = self._old.root.path, self._new.root.path
        if self._from == self._to:
            raise InvalidValue(f"the ledger is in {self._to} already", "Name another place.")
        is_nested = os.path.commonpath([old, new]) in (old, new)
        if is_nested and not (self._old.storage.database or self._new.storage.database):
            raise InvalidValue(
                f"one of {old} and {new} is inside the other", "Name a folder of its own."
            )

    def _require_ready(self, state: State) -> None:
        if state.move:
            raise LedgerGone(state.move.in_words, state.move.next_step)
        if not _has_ledger(self._old.storage):
            raise NotFound(
                f"there is no ledger to copy in {self._from}",
                "If yours is elsewhere, set PACTIVE_STATE_DIR or PACTIVE_DATABASE_URL.",
            )
        self._require_room(state)
        require_at_rest(self._old, state)

    def _require_room(self, ours: State) -> None:
        """Refuse a place that has a ledger, other than an unfinished copy of this one."""
        if _has_ledger(self._new.storage):
            with self._new.read() as (theirs, _):
                if not (isinstance(theirs.move, Arriving) and theirs.created_at == ours.created_at):
                    raise WrongState(
                        f"{self._to} has a ledger already",
                        "Name a new folder or an empty database, or move that ledger away.",
                    )

    def _require_our_copy(self, ours: State, moved: Moved) -> bool:
        """Refuse any place but the one that the ledger went to. Return whether that is paused."""
        if not _has_ledger(self._new.storage):
            raise LedgerGone(moved.in_words, moved.next_step)
        with self._new.read() as (theirs, _):
            is_waiting = isinstance(theirs.move, Arriving) and theirs.move.move_id == moved.move_id
            has_arrived = not theirs.move and theirs.created_at == ours.created_at
            if not (is_waiting or (has_arrived and moved.moved_to == self._to)):
                raise LedgerGone(moved.in_words, moved.next_step)
            return theirs.paused

    def _verify(self) -> None:
        if findings := verify(self._old.storage, self._old.schema).findings:
            raise LedgerDamaged(
                f"a damaged ledger is not copied: {findings[0].in_words}", codec.REPAIR
            )

    def _leave(self, change: Change) -> Moved:
        """Write the copy, and then record `moved`. The copy has all that this change records."""
        old, new, state = self._old.storage, self._new, change.state
        with new.lock():
            self._require_ready(state)
            change.actor, move_id = self._actor, change.new_id("m")
            change.close_sessions(state.sessions.values(), "moved")
            seq, at, actor = state.seq, change.now, self._actor
            last_lines: list[Event] = [
                *change.events,
                Copied(seq + 1, at, actor, from_id=old.machine, to_id=new.storage.machine),
                Arriving(seq + 2, at, actor, move_id=move_id, moved_from=self._from),
            ]
            with new.writing():
                self._write_files()
                new.storage.identity.renew(0)
                new.storage.replace_log(self._blocks(last_lines), None)
                if mark := old.read_watermark():
                    new.storage.write_watermark(mark.rstrip())
        return change.record(Moved, move_id=move_id, moved_to=self._to)

    def _arrive(self, moved: Moved, change: Change) -> None:
        arriving = change.state.move
        if isinstance(arriving, Arriving) and arriving.move_id == moved.move_id:
            change.actor = self._actor
            change.record(Arrived, move_id=moved.move_id)
        elif arriving:
            raise LedgerGone(arriving.in_words, arriving.next_step)

    def _write_files(self) -> None:
        old, new = self._old.storage, self._new.storage
        for name in self._keeping_the_locks(old.file_names()):
            if (content := old.read_file(name)) is not None:
                new.save_file(name, content)
        for name in self._keeping_the_locks([*_local_files(old)]):
            _copy_local_file(old, new, name)

    def _keeping_the_locks(self, names: list[str]) -> Iterator[str]:
        work = partial(progress.Work, doing="copying files", total=len(names))
        with work(self._old.storage) as reading, work(self._new.storage) as writing:
            for done, name in enumerate(names):
                reading.reached(done)
                writing.reached(done)
                yield name

    def _blocks(self, last_lines: list[Event]) -> Iterator[bytes]:
        """Yield the log with its own checksums, so that they show any damage on the way."""
        old, block = self._old.storage, b""
        with old.open_log() as log:
            writing = progress.Work(self._new.storage, "copying the ledger", log.size)
            for block in progress.blocks(old, log, 0, writing.doing):
                writing.reached(0)
                yield block
        yield checksum.seal(codec.encode(last_lines), block)


def _place_of(storage: Storage) -> str:
    return storage.database or storage.root.path


def _has_ledger(storage: Storage) -> bool:
    """Whether there is a log, or the watermark of one that is lost."""
    try:
        with storage.open_log() as log:
            return bool(log.size or storage.read_watermark())
    except OSError as error:
        raise unreadable(storage, error) from error


def _local_files(storage: Storage) -> Iterator[str]:
    """Yield what only this machine has. With the key, a login keeps its id and so its limits."""
    root = storage.root
    yield logins.KEY_FILE
    for top in (transcripts.FOLDER, attachments.FOLDER):
        for folder, _, names in os.walk(root.file(top)):
            yield from (os.path.relpath(os.path.join(folder, each), root.path) for each in names)


def _copy_local_file(old: Storage, new: Storage, name: str) -> None:
    """Copy a file with its time, by which a transcript is deleted in the end."""
    folder = ""
    with suppress(FileNotFoundError), open(old.root.file(name), "rb") as file:
        for part in name.split(os.sep)[:-1]:
            posix.sync_folder(
                os.path.dirname(new.root.folder(folder := os.path.join(folder, part)))
            )
        posix.write_synced(new.root.file(name), iter(partial(file.read, _BLOCK_BYTES), b""))
        written_at = os.fstat(file.fileno()).st_mtime
        os.utime(new.root.file(name), (written_at, written_at))
        posix.sync_folder(new.root.file(folder))
