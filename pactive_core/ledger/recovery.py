"""`ledger verify` and `ledger repair`: the only readers that go on past a bad line."""

import os
from collections.abc import Iterator
from datetime import datetime
from typing import BinaryIO

from pactive_core.admin.salvage import Salvage
from pactive_core.errors import LedgerDamaged, LedgerError, LedgerUnsupported
from pactive_core.ledger import codec, files, liveness, posix, watermark
from pactive_core.ledger.root import Root
from pactive_core.ledger.store import Store, begin_ledger, random_text, unreadable
from pactive_core.model.change import Change
from pactive_core.model.events.base import Actor, Event
from pactive_core.model.events.root import FORMAT, PROTOCOL, Created, Repaired
from pactive_core.model.events.runs import Claimed, Outcome, Triggered
from pactive_core.model.records import View
from pactive_core.model.schema import Schema
from pactive_core.model.state import State
from pactive_core.model.validate import fold_checked, implausible


class Fault(View, frozen=True):
    line: int | None
    detail: str


class Verification(View, frozen=True):
    ok: bool
    events: int
    triggered: int
    outcomes: int
    open_runs: int
    torn_bytes: int
    """A last line without its LF. It is no fault: the next writer sets it aside."""
    findings: tuple[Fault, ...]


class Repair(View, frozen=True):
    repaired: bool
    original: str | None = None
    findings: tuple[Fault, ...] = ()
    dropped: tuple[Fault, ...] = ()
    closed_runs: tuple[str, ...] = ()
    dropped_notes: tuple[str, ...] = ()


def verify(root: Root, schema: Schema) -> Verification:
    """Read every line, with no cache."""
    try:
        return _verify(root, schema)
    except OSError as error:
        raise unreadable(root, error) from error


def _verify(root: Root, schema: Schema) -> Verification:
    last_claim = watermark.read(root)
    state, faults = schema.state(), list[Fault]()
    seen: set[str] = set()
    number = end = outcomes = 0
    for number, line in enumerate(_whole_lines(root), 1):
        end += len(line) + 1
        try:
            event = _plausible_event(schema, line)
        except codec.BadLine as bad:
            faults.append(Fault(number, bad.fault))
            state.seq += 1
            continue
        if event.seq != state.seq + 1:
            faults.append(Fault(number, f"its seq is {event.seq} where {state.seq + 1} is due"))
        if fault := _fault_in_turn(state, event, seen):
            faults.append(Fault(number, fault))
        else:
            outcomes += isinstance(event, Outcome)
        state.seq = event.seq
    faults += _faults_of_the_whole(root, schema, last_claim, end, has_faults=bool(faults))
    torn = os.path.getsize(root.ledger) - end if os.path.exists(root.ledger) else 0
    return Verification(
        not faults, number, len(seen), outcomes, len(state.runs), max(torn, 0), tuple(faults)
    )


def repair(store: Store, actor: Actor) -> Repair:
    root, schema = store.root, store.schema
    if verify(root, schema).ok:
        return Repair(repaired=False)
    with store.lock(), store.writing():
        findings = verify(root, schema).findings
        if not findings:
            return Repair(repaired=False)
        change = Change(schema.state(), store.now(), random_text, schema.hooks)
        salvage = Salvage(change)
        dropped = list(_salvage_lines(root, schema, change, salvage))
        in_flight = [run.claim for run in change.state.runs.values() if run.claim]
        original = f"ledger-{change.now:%Y%m%dT%H%M%SZ}-{random_text(4)}.damaged"
        last_claim = watermark.read(root)
        if last_claim is None or any(fault.line is None for fault in findings):
            salvage.note_gap()  # Nothing shows that the last hand-over is among the lines.
        change.actor = actor
        sent_by = salvage.sent_by(last_claim.at if last_claim else None)
        closed = salvage.close_all(sent_by, last_claim.early if last_claim else ())
        numbers = tuple(fault.line for fault in dropped if fault.line)
        notes = salvage.notes_that_may_have_ridden(sent_by)
        repaired = change.record(Repaired, original=original, dropped=numbers, notes=notes)
        content = codec.encode(change.events)
        _replace_ledger(root, content, original)
        watermark.write(root, repaired, len(content) - len(codec.encode([repaired])), sent_by)
    _stop_orphans(root, in_flight)
    return Repair(True, root.file(original), findings, tuple(dropped), tuple(closed), notes)


def _whole_lines(root: Root) -> Iterator[bytes]:
    if os.path.exists(root.ledger):
        with open(root.ledger, "rb") as file:
            for block in codec.blocks(file):
                yield from codec.split(block)


def _plausible_event(schema: Schema, line: bytes) -> Event:
    event = codec.decode(schema, line)
    if fault := implausible(event):
        raise codec.BadLine(fault)
    return event


def _fault_in_turn(state: State, event: Event, triggered: set[str]) -> str | None:
    if isinstance(event, Triggered):
        if event.run_id in triggered:
            return f"{event.run_id} was triggered before"
        triggered.add(event.run_id)
    return fold_checked(state, event)


def _faults_of_the_whole(
    root: Root, schema: Schema, last_claim: watermark.Mark | None, end: int, has_faults: bool
) -> Iterator[Fault]:
    if not os.path.exists(root.ledger):
        yield from _fault_of_the_mark(root, schema, last_claim, None, 0)
        return
    with open(root.ledger, "rb") as file:
        try:
            codec.check_first_line(root.ledger, file.readline(64 * 1024))
        except LedgerDamaged as damage:
            if not has_faults:
                yield Fault(1, damage.cause)
        yield from _fault_of_the_mark(root, schema, last_claim, file, end)


def _fault_of_the_mark(
    root: Root, schema: Schema, last_claim: watermark.Mark | None, ledger: BinaryIO | None, end: int
) -> Iterator[Fault]:
    try:
        watermark.check(root, schema, last_claim, ledger, end)
    except LedgerError as damage:
        yield Fault(None, damage.cause)


def _salvage_lines(root: Root, schema: Schema, change: Change, salvage: Salvage) -> Iterator[Fault]:
    """Feed the salvage, and yield the lines that it has to do without."""
    kept: set[tuple[int, datetime]] = set()
    number = 0
    for number, line in enumerate(_whole_lines(root), 1):
        try:
            event = _plausible_event(schema, line)
        except codec.BadLine as bad:
            yield Fault(number, bad.fault)
            continue
        if isinstance(event, Created) and (event.protocol, event.format) != (PROTOCOL, FORMAT):
            yield Fault(number, f"it does not name {PROTOCOL} format {FORMAT}")
            continue
        if change.state.seq == 0 and not isinstance(event, Created):
            now, change.now = change.now, event.at
            begin_ledger(change)
            change.now = now
        doubled = (event.seq, event.at) in kept
        kept.add((event.seq, event.at))
        if fault := "it repeats an earlier line" if doubled else salvage.keep(event):
            yield Fault(number, fault)
    if change.state.seq == 0:
        if not os.path.exists(root.mark) and os.path.getsize(root.ledger):
            raise LedgerUnsupported(
                f"no line of {root.ledger} is pactive's, so it is left as it is",
                "Move it away, or choose another PACTIVE_STATE_DIR.",
            )
        begin_ledger(change)


def _replace_ledger(root: Root, content: bytes, original: str) -> None:
    """A crash at any step leaves a state root that is still damaged, or is repaired."""
    files.keep(root, "ledger.new", content)
    if os.path.exists(root.ledger):
        os.link(root.ledger, root.file(original))
    else:
        files.keep(root, original, b"")
    posix.sync_folder(root.path)
    os.replace(root.file("ledger.new"), root.ledger)
    posix.sync_folder(root.path)


def _stop_orphans(root: Root, claims: list[Claimed]) -> None:
    for claim in claims:
        if not liveness.is_carried(root, claim):
            liveness.stop_command(root, claim)
