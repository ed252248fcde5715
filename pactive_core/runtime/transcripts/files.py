"""The transcripts' files: one for each run, with one JSON line for each entry."""

import os
import time
from contextlib import suppress
from datetime import datetime

import msgspec

from pactive_core.ledger import codec
from pactive_core.ledger.root import Root
from pactive_core.model.plain import Plain
from pactive_core.model.text.limits import is_run_id
from pactive_core.runtime.adapters.transcript import Entry

FOLDER = "transcripts"
KEPT_DAYS = 30
KEPT_BYTES = 1024**3

_DAY_SECONDS = 86400


class TranscriptEntry(Entry, Plain, frozen=True, kw_only=True, omit_defaults=False):
    """An entry as it is kept: masked, and with its time."""

    at: datetime
    omitted: int = 0
    """How many characters were cut from the end of `text`."""


def path_of(root: Root, run_id: str) -> str:
    return root.file(FOLDER, f"{run_id}.jsonl")


def run_of(name: str) -> str | None:
    """Return the id of the run whose transcript has this path under the root, if it is one."""
    run_id = name.removeprefix(f"{FOLDER}/").removesuffix(".jsonl")
    return run_id if name == f"{FOLDER}/{run_id}.jsonl" and is_run_id(run_id) else None


def line_of(entry: TranscriptEntry) -> bytes:
    return msgspec.json.encode(entry) + b"\n"


def entry_in(line: bytes) -> TranscriptEntry | None:
    """Return a line's entry, or None for one that a crash or a full disk has torn."""
    return codec.decode_or_none(line, TranscriptEntry)


class Reader:
    """Reads a transcript as it grows, even if an erasure replaces its file meanwhile."""

    def __init__(self, root: Root, run_id: str) -> None:
        self._path = path_of(root, run_id)
        self._inode = self._offset = self._lines = 0

    def new_entries(self) -> list[TranscriptEntry]:
        """Return the entries that no earlier call has returned."""
        try:
            with open(self._path, "rb") as file:
                stat = os.fstat(file.fileno())
                is_same = stat.st_ino == self._inode and stat.st_size >= self._offset
                start = file.seek(self._offset if is_same else 0)
                content = file.read()
        except FileNotFoundError:
            self._inode = self._lines = 0
            return []
        *lines, unfinished = content.split(b"\n")
        new = lines if is_same else lines[self._lines :]
        self._lines = len(lines) + (self._lines if is_same else 0)
        self._inode, self._offset = stat.st_ino, start + len(content) - len(unfinished)
        return [entry for entry in map(entry_in, new) if entry]


def sweep_daily(root: Root) -> None:
    """Delete the transcripts that are too old, and the oldest of those that take too much space."""
    now, last = time.time(), root.stamp("sweep")  # Files have the machine's time.
    if last is not None and abs(now - last) < _DAY_SECONDS:
        return
    root.touch_stamp(now, "sweep")
    files, total = list[tuple[float, int, str]](), 0
    with os.scandir(root.file(FOLDER)) as listing:
        for each in listing:
            with suppress(FileNotFoundError):
                files.append((each.stat().st_mtime, each.stat().st_size, each.path))
    for written_at, size, path in sorted(files, reverse=True):
        total += size
        if total > KEPT_BYTES or now - written_at > KEPT_DAYS * _DAY_SECONDS:
            with suppress(FileNotFoundError):
                os.unlink(path)
