"""`ledger verify`: reads every line, and goes on past a bad one."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

from pactive_core.errors import LedgerDamaged, LedgerError
from pactive_core.ledger import checksum, codec, progress
from pactive_core.ledger.integrity import watermark
from pactive_core.ledger.storage import Log, Storage, unreadable
from pactive_core.model.events.base import Event
from pactive_core.model.events.endings import Outcome
from pactive_core.model.events.runs import Triggered
from pactive_core.model.records import View
from pactive_core.model.schema import Schema
from pactive_core.model.validate import fold_checked, implausible


class Fault(View, frozen=True):
    """Something wrong with one line, or with the ledger as a whole."""

    line: int | None
    detail: str

    @property
    def in_words(self) -> str:
        return f"line {self.line}: {self.detail}" if self.line else self.detail


class Verification(View, frozen=True):
    """What reading the whole ledger found."""

    ok: bool
    events: int
    triggered: int
    outcomes: int
    open_runs: int
    torn_bytes: int
    """A last line without its LF. It is no fault: the next writer sets it aside."""
    findings: tuple[Fault, ...]


def verify(storage: Storage, schema: Schema) -> Verification:
    """Read every line, with no cache."""
    try:
        mark = watermark.read(storage)
        with storage.open_log() as log:
            return _verify(storage, schema, mark, log)
    except OSError as error:
        raise unreadable(storage, error) from error


def _verify(
    storage: Storage, schema: Schema, mark: watermark.Mark | None, log: Log
) -> Verification:
    state, faults = schema.state(), list[Fault]()
    number = end = triggered = outcomes = 0
    with closing(_RunIds()) as run_ids:
        for number, (size, event, fault) in enumerate(read_lines(storage, schema, log), 1):
            end += size
            if event is None:
                faults.append(Fault(number, fault or ""))
                state.seq += 1
                continue
            if event.seq != state.seq + 1:
                fault = f"its seq is {event.seq} where {state.seq + 1} is due"
            if fault:
                faults.append(Fault(number, fault))
            if isinstance(event, Triggered) and not run_ids.add(event.run_id):
                faults.append(Fault(number, f"{event.run_id} was triggered before"))
            elif fault := fold_checked(state, event):
                faults.append(Fault(number, fault))
            else:
                triggered += isinstance(event, Triggered)
                outcomes += isinstance(event, Outcome)
            state.seq = event.seq
    try:
        codec.check_first_line(storage.name, log.first_line())
    except LedgerDamaged as damage:
        faults = faults or [Fault(1, damage.cause)]
    try:
        watermark.check(storage, schema, mark, log)
    except LedgerError as damage:
        faults.append(Fault(None, damage.cause))
    torn = max(0, log.size - end)
    return Verification(
        not faults, number, triggered, outcomes, len(state.runs), torn, tuple(faults)
    )


class Line(NamedTuple):
    """One line of the log. With both an event and a fault, it is intact but out of place."""

    size: int
    event: Event | None
    fault: str | None


def read_lines(
    storage: Storage, schema: Schema, log: Log, doing: str = "checking every line"
) -> Iterator[Line]:
    """Yield each whole line, however many are bad."""
    end = 0
    before: bytes | None = b""
    for block in progress.blocks(storage, log, 0, doing):
        end += len(block)
        lines = codec.split(block)
        follows = before is None or checksum.follows(block, before)
        events = follows and codec.decode_block(schema, block)
        if events and not any(map(implausible, events)):
            yield from (Line(len(a) + 1, b, None) for a, b in zip(lines, events, strict=True))
            before = block
            continue
        for line in (each + b"\n" for each in lines):
            yield (read := _read_line(schema, line, before))
            before = line if read.event else None  # Nothing says what should follow a lost line.
    rest = log.read(end, max(0, log.size - end))
    try:
        codec.check_torn(rest)
    except codec.BadLine as bad:
        yield _read_line(schema, rest[:-1] + b"\n", None)._replace(fault=bad.fault)


def _read_line(schema: Schema, line: bytes, before: bytes | None) -> Line:
    event = None
    try:
        if fault := implausible(decoded := codec.decode(schema, line)):
            return Line(len(line), None, fault)
        event = decoded
        if before is not None:
            codec.check_follows(line, before)
    except codec.BadLine as bad:
        return Line(len(line), event, bad.fault if event else bad.fault + _subject_of(line))
    return Line(len(line), event, None)


def _subject_of(damaged: bytes) -> str:
    """Say what a damaged line seems to be about, so that a person knows what is lost with it."""
    names = re.findall(rb'"(?:type|key|name|taskId|runId)":"([^"\\]{1,80})"', damaged)
    words = (name.decode(errors="replace") for name in names[:4])
    subject = " ".join(filter(str.isprintable, words))
    return f" (it seems to be: {subject})" if subject else ""


class _RunIds:
    """A set of run ids that is kept in a temporary file, once it outgrows a small cache."""

    def __init__(self) -> None:
        self._ids = sqlite3.connect("")
        self._ids.execute("CREATE TABLE runs (id TEXT PRIMARY KEY) WITHOUT ROWID")
        self.close = self._ids.close

    def add(self, run_id: str) -> bool:
        """Add the id, and return whether it is new."""
        try:
            added = self._ids.execute("INSERT OR IGNORE INTO runs VALUES (?)", [run_id])
        except sqlite3.Error as error:
            raise LedgerError(
                f"cannot verify the ledger, since a temporary file failed: {error}",
                "Free some space in $TMPDIR, and try again.",
            ) from error
        return added.rowcount == 1
