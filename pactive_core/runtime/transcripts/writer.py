"""Writes one turn's part of a run's transcript, masked and within its caps."""

import os
import threading
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec import convert
from msgspec.structs import asdict

from pactive_core.errors import LedgerError
from pactive_core.ledger.root import open_private, write_all
from pactive_core.ledger.store import Store
from pactive_core.model.runs.receipts import Answer, Receipt, storable
from pactive_core.runtime.adapters.transcript import Entry
from pactive_core.runtime.transcripts import files
from pactive_core.runtime.transcripts.files import TranscriptEntry

if TYPE_CHECKING:
    from pactive_core.model.runs.finished import Finished

ENTRY_CHARACTERS = 256 * 1024
WHOLE_BYTES = 8 * 1024**2
"""Once a transcript has this size, each entry keeps only `BRIEF_CHARACTERS`."""
BRIEF_CHARACTERS = 500
MOST_BYTES = 10 * 1024**2
FULL = Entry("note", f"The transcript has reached {MOST_BYTES >> 20} MiB, and ends here.")

_MOST_FILES = 1000


class Writer:
    """Adds a turn's entries, the prompt first, once its target runs a command or adds one.

    A transcript is no part of the record, so it is not synced, and a failed write fails no turn.
    """

    def __init__(self, store: Store, run_id: str, prompt: str) -> None:
        self._store, self._path = store, files.path_of(store.root, run_id)
        self._prompt: str | None = prompt
        self._lock = threading.RLock()
        self._size = 0
        self._has_text = False
        self._stdout = bytearray()
        """What a plain command has printed, and cannot be masked until more has come."""

    def begin(self) -> None:
        with self._lock:
            prompt, self._prompt = self._prompt, None
            if prompt is None:
                return
            with suppress(OSError):
                self._store.root.folder(files.FOLDER)
                files.sweep_daily(self._store.root)
                self._size = os.path.getsize(self._path)  # A limit has ended an earlier turn.
            self.add(Entry("prompt", prompt))

    def add(self, entry: Entry) -> None:
        with self._lock, suppress(OSError, LedgerError):
            self.begin()
            self._has_text |= entry.kind == "text"
            if self._size < MOST_BYTES:
                self._append(entry)
                if self._size >= MOST_BYTES:
                    self._append(FULL)

    def add_stdout(self, chunk: bytes) -> None:
        """Add the whole lines of a plain command's output, as they come."""
        self._stdout += chunk
        if b"\n" in chunk:
            with suppress(LedgerError):
                text = self._stdout.decode(errors="surrogateescape")
                settled = self._store.secrets.mask().settled(text)
                self._take_stdout(len(settled.encode(errors="surrogateescape")))

    def end_command(self, finished: "Finished") -> None:
        """Add the rest of a command's output, and what it printed on stderr."""
        self._take_stdout(len(self._stdout))
        if finished.stderr.strip():
            self.add(Entry("note", finished.stderr, "stderr"))

    def add_answer_in(self, receipts: Iterable[Receipt]) -> None:
        """Add the answer of a target that has told nothing of what its model said."""
        for each in receipts if self._prompt is None and not self._has_text else ():
            if isinstance(each, Answer) and each.text:
                self.add(Entry("text", str(each.text)))

    def _take_stdout(self, size: int) -> None:
        if size:
            self.add(Entry("text", self._stdout[:size].decode(errors="replace")))
            del self._stdout[:size]

    def _append(self, entry: Entry) -> None:
        """Write one entry. The file is opened anew, since an erasure may have replaced it."""
        line = files.line_of(self._as_kept(entry))
        with open_private(self._path, "a+b") as file:
            end = file.tell()
            is_torn = end and os.pread(file.fileno(), 1, end - 1) != b"\n"
            write_all(file, b"\n" + line if is_torn else line)
            self._size = file.tell()

    def _as_kept(self, given: Entry) -> TranscriptEntry:
        entry = convert(asdict(given), Entry)  # It comes from foreign code.
        mask = self._store.secrets.mask()
        most = ENTRY_CHARACTERS if self._size < WHOLE_BYTES else BRIEF_CHARACTERS

        def brief(name: str) -> str:
            return storable(mask.start_of(name, BRIEF_CHARACTERS))

        return TranscriptEntry(
            entry.kind,
            storable(mask.start_of(entry.text, most)),
            entry.tool and brief(entry.tool),
            tuple(map(brief, entry.files[:_MOST_FILES])),
            entry.failed,
            at=self._store.now(),
            omitted=max(0, len(entry.text) - most),
        )
