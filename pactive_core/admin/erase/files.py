"""Erases from the files of the state root other than the ledger, also those of an unknown kind.

With a database, those are its stored files, and the files in this machine's local folder.
"""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from io import BytesIO
from typing import BinaryIO

from pactive_core.admin.erase.copies import erased_transcript
from pactive_core.admin.erase.erasers import RUN_ID, Eraser
from pactive_core.features.inbox.api import listener_health
from pactive_core.features.memory.rules.entries import lines_quoted_in
from pactive_core.ledger import codec, posix, progress
from pactive_core.ledger.root import DATABASES, open_private
from pactive_core.ledger.store import Store
from pactive_core.model.events.base import Event
from pactive_core.model.records import ERASED
from pactive_core.runtime.transcripts import files as transcripts

_MARK = ERASED.encode()
_CACHES = "cache"
_ATTACHMENTS = "attachments/"
_OF_RUNS = ("answers/", "artifacts/", _ATTACHMENTS, f"{transcripts.FOLDER}/")
_LEDGER_START = b'{"type":"created",'
_COPY = r"torn-[^/]*|[^/]*\.damaged"
_DRAFT = r"ledger\.new|artifacts/.*\.new|(.*/)?erase\.new"
"""These are written under the lock, so one that is found under the lock is left from a crash."""
_NEEDED = (
    r"mark|cleared|env-files|database-url|machine|passfile|last-send|service-[^/]*"
    r"|(carriers(-\w+)?|identity|timers|turns|workers)/.*"
)
"""These hold only ids, numbers, paths and digests, and are needed exactly as they are."""


class Files:
    """The files under a state root. With `writes` false, it only says what it would do.

    With `only_local`, it leaves out those that a database stores.
    """

    def __init__(self, store: Store, writes: bool, *, only_local: bool = False) -> None:
        self._storage, self._root = store.storage, store.root
        self._schema, self._writes = store.schema, writes
        self._has_stored_files = store.storage.database and not only_local
        self._in_database: set[str] = set()
        self._on_progress = partial(
            progress.Work(store.storage, "erasing from files", 1).reached, 0
        )
        """Tells waiting writers that the lock's holder is still at work."""
        self.needed: set[str] = set()
        """The paths of further files that may not change, such as env files."""
        self.erased_prompts: set[str] = set()
        """The ids of the runs whose transcript is to lose its prompt."""
        self.changed: list[str] = []
        self.deleted: list[str] = []
        self.left: list[str] = []
        """What may still hold the text, in words."""

    def runs_named(self) -> set[str]:
        """Return the ids of the runs that a file is named after, or that a log mentions."""
        found = set[bytes]()
        for name in self._names():
            found.update(RUN_ID.findall(os.fsencode(name)))
            if not (name.startswith(_OF_RUNS) or self._is_copy(name)):
                found.update(RUN_ID.findall(self._read(name)))
        return {run_id.decode() for run_id in found}

    def transcribed_runs(self) -> set[str]:
        """Return the ids of the runs that have a transcript."""
        return {run_id for name in self._names() if (run_id := transcripts.run_of(name))}

    def transcript_has_text(self, eraser: Eraser, run_id: str) -> bool:
        self._on_progress()
        content = self._read(transcripts.path_of(self._root, run_id))
        return erased_transcript(content, eraser, without_prompts=False) != content

    def lines_quoted_by(self, run_id: str, *, only_cut: bool) -> set[int]:
        """Return the ledger's lines that a run's prompt has as its thread's last exchanges."""
        self._on_progress()
        lines = self._read(transcripts.path_of(self._root, run_id)).split(b"\n")
        entries = map(transcripts.entry_in, (line for line in lines if b"> #" in line))
        prompts = "\n".join(each.text for each in entries if each and each.kind == "prompt")
        return lines_quoted_in(prompts, only_cut=only_cut)

    def events_in_copies(self) -> Iterator[Event]:
        """Yield what can be read of the torn and damaged copies of the ledger."""
        for name in filter(self._is_copy, self._names()):
            yield from (event for _, event in self._lines(name) if event)

    def erase(self, eraser: Eraser) -> None:
        """Erase from every file but the caches, and make that durable."""
        for name in self._names(on_link=self._report_link):
            with suppress(FileNotFoundError):  # The process that made it has removed it.
                erase = self._erase_attachment if name.startswith(_ATTACHMENTS) else self._erase
                erase(eraser, name)
        if self._writes:
            local = {*self.changed, *self.deleted} - self._in_database
            for folder in set(map(os.path.dirname, local)):
                posix.sync_folder(self._root.file(folder))

    def delete_caches(self, eraser: Eraser) -> None:
        """Delete the caches, once the ledger is erased.

        No old one comes back: a snapshot is saved only under the lock, and only if the log still
        has what it covers, and the index holds no free text.
        """
        for folder, _, names in os.walk(self._root.file(_CACHES)):
            for name in names:
                if name.startswith(listener_health.CACHE_PREFIX):  # The ledger cannot rebuild it.
                    goes = self._holds_text(eraser, os.path.join(_CACHES, name))
                else:
                    goes = not name.endswith(".lock")
                if goes:
                    with suppress(FileNotFoundError):
                        os.unlink(os.path.join(folder, name))
            posix.sync_folder(folder)

    def _erase_attachment(self, eraser: Eraser, name: str) -> None:
        folder, _, base = name.rpartition("/")
        is_named = eraser.without_text(base) != base
        if is_named or eraser.takes_file(folder, partial(self._read, name)):
            self._delete(name)

    def _erase(self, eraser: Eraser, name: str) -> None:
        folder, _, base = name.rpartition("/")
        if eraser.without_text(name) != name:
            self.left.append(f"the name of the file {name}")
        if re.fullmatch(_DRAFT, name) or any(
            eraser.takes_run(named.decode()) for named in RUN_ID.findall(os.fsencode(name))
        ):
            self._delete(name)
        elif folder == "artifacts":
            if eraser.takes_file(base, partial(self._read, name)):
                self._delete(name)
        elif folder == "answers" or transcripts.run_of(name):
            old = self._read(name)
            if (new := self._erased_text(eraser, name, old)) != old:
                self._replace(name, iter([new]))
        elif self._is_copy(name):
            if any(self._erased_line(eraser, *line) != line[0] for line in self._lines(name)):
                self._replace(name, (self._erased_line(eraser, *e) for e in self._lines(name)))
        else:
            self._erase_from_other(eraser, name)

    def _erased_text(self, eraser: Eraser, name: str, content: bytes) -> bytes:
        """Return a transcript or a long answer as it is to be."""
        if run_id := transcripts.run_of(name):
            return erased_transcript(content, eraser, run_id in self.erased_prompts)
        answer = content.decode(errors="replace")
        return content if (rest := eraser.without_text(answer)) == answer else rest.encode()

    def _erase_from_other(self, eraser: Eraser, name: str) -> None:
        if re.fullmatch(_NEEDED, name) or self._root.file(name) in self.needed:
            if self._holds_text(eraser, name):
                self.left.append(f"the file {name}, which is needed")
        elif spans := list(eraser.spans_in(self._read(name))):
            if name.startswith("prompts/"):  # Its hook then gives the run back, and sends no part.
                self._delete(name)
            else:
                self._overwrite(name, spans)

    def _holds_text(self, eraser: Eraser, name: str) -> bool:
        content = self._read(name).decode(errors="replace")
        return eraser.without_text(content) != content

    def _erased_line(self, eraser: Eraser, line: bytes, event: Event | None) -> bytes:
        """Return a copy's line as it is to be. One that changes gets no new checksum."""
        if event is None:
            return _MARK + b"\n" if line.strip() and eraser.may_be_in(line) else line
        new = eraser.erased(event)
        if any(eraser.left_in(new)):
            return _MARK + b"\n"  # Nothing is looked up in a copy.
        return line if new is event else codec.encode([new])

    def _names(self, on_link: Callable[[str], None] = lambda name: None) -> Iterator[str]:
        """Yield each plain file's path, less the ledger, the caches and other ledgers' folders."""
        if self._has_stored_files:
            self._in_database.update(stored := self._storage.file_names())
            for name in stored:
                self._on_progress()
                yield name
        pending = [""] if os.path.isdir(self._root.path) else []
        while pending:
            folder = pending.pop()
            with os.scandir(self._root.file(folder)) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
            for entry in entries:
                name = os.path.join(folder, entry.name)
                if name in (_CACHES, DATABASES) or entry.path == self._root.ledger:
                    continue
                self._on_progress()
                if entry.is_symlink() and name not in ("answers", "artifacts"):
                    on_link(name)
                elif entry.is_dir():
                    pending.append(name)
                elif entry.is_file() and entry.path != os.path.realpath(self._root.ledger):
                    yield name

    def _report_link(self, name: str) -> None:
        self.left.append(f"what the link {name} leads to, which was not searched")

    def _is_copy(self, name: str) -> bool:
        if name.startswith(_OF_RUNS) or re.fullmatch(_DRAFT, name):
            return False
        return bool(re.fullmatch(_COPY, name)) or self._read(name, 64).startswith(_LEDGER_START)

    def _lines(self, name: str) -> Iterator[tuple[bytes, Event | None]]:
        with self._open(name) as file:
            for line in file:
                self._on_progress()
                try:
                    yield line, codec.decode(self._schema, line)
                except codec.BadLine:
                    yield line, None

    def _read(self, name: str, size: int = -1) -> bytes:
        with suppress(FileNotFoundError), self._open(name) as file:
            return file.read(size)
        return b""

    def _open(self, name: str) -> BinaryIO:
        if name in self._in_database:
            return BytesIO(self._storage.read_file(name) or b"")
        return open(self._root.file(name), "rb")

    def _delete(self, name: str) -> None:
        if self._writes and name in self._in_database:
            self._storage.remove_file(name)
        elif self._writes:
            os.unlink(self._root.file(name))
        self.deleted.append(name)

    def _replace(self, name: str, lines: Iterator[bytes]) -> None:
        if self._writes and name in self._in_database:
            self._storage.save_file(name, b"".join(lines))
        elif self._writes:
            path = self._root.file(name)
            draft = os.path.join(os.path.dirname(path), "erase.new")
            posix.write_synced(draft, lines)
            posix.give_to_owner_of(path, draft)
            os.replace(draft, path)
        self.changed.append(name)

    def _overwrite(self, name: str, spans: list[tuple[int, int]]) -> None:
        """Change a file in place and keep its size, since a process may be appending to it."""
        if self._writes:
            with open_private(self._root.file(name), "r+b") as file:
                for start, end in spans:
                    os.pwrite(file.fileno(), _MARK.ljust(end - start)[: end - start], start)
                posix.sync(file.fileno())
        self.changed.append(name)
