"""`ledger repair`: rebuilds a damaged ledger from the lines that can still be used."""

from collections.abc import Iterator
from datetime import datetime

from pactive_core.admin.salvage import Salvage
from pactive_core.errors import LedgerUnsupported
from pactive_core.ledger import codec, watermark
from pactive_core.ledger.storage import Log
from pactive_core.ledger.store import Store, begin_ledger, random_text
from pactive_core.ledger.verify import Fault, read_lines, verify
from pactive_core.model.change import Change
from pactive_core.model.events.base import Actor
from pactive_core.model.events.root import FORMAT, PROTOCOL, Created, Repaired
from pactive_core.model.records import View
from pactive_core.model.schema import Schema
from pactive_core.runtime.dispatch import orphans


class Repair(View, frozen=True):
    """What a repair found, dropped and closed. `original` is where the damaged ledger is kept."""

    repaired: bool
    original: str | None = None
    findings: tuple[Fault, ...] = ()
    dropped: tuple[Fault, ...] = ()
    closed_runs: tuple[str, ...] = ()
    dropped_notes: tuple[str, ...] = ()


def repair(store: Store, actor: Actor) -> Repair:
    """Replace a damaged ledger with what can be salvaged, and leave a sound one alone."""
    storage, schema = store.storage, store.schema
    if verify(storage, schema).ok:
        return Repair(repaired=False)
    with store.lock(), store.writing():
        findings = verify(storage, schema).findings
        if not findings:
            return Repair(repaired=False)
        change = Change(schema.state(), store.now(), random_text, schema.hooks)
        salvage = Salvage(change)
        with storage.open_log() as log:
            dropped = tuple(_salvage_lines(log, schema, change, salvage))
        if change.state.seq == 0:
            if log.size and storage.read_watermark() is None:
                raise LedgerUnsupported(
                    f"no line of {storage.name} is pactive's, so it is left as it is",
                    "Move it away, or choose another PACTIVE_STATE_DIR.",
                )
            begin_ledger(change)
        in_flight = [run.claim for run in change.state.runs.values() if run.claim]
        original = f"ledger-{change.now:%Y%m%dT%H%M%SZ}-{random_text(4)}.damaged"
        mark = watermark.read(storage)
        if mark is None or any(fault.line is None for fault in findings):
            salvage.note_gap()  # Nothing shows that the last claim is among the lines.
        change.actor = actor
        sent_by = salvage.sent_by(mark.at if mark else None)
        closed = salvage.close_all(sent_by, mark.early if mark else ())
        numbers = tuple(fault.line for fault in dropped if fault.line)
        notes = salvage.possibly_sent_notes(sent_by)
        repaired = change.record(Repaired, original=original, dropped=numbers, notes=notes)
        content = codec.encode(change.events)
        offset = len(content) - len(codec.encode([repaired]))
        storage.replace_log(content, watermark.encode(mark, repaired, offset, sent_by), original)
    for claim in in_flight:
        if not store.liveness.is_held(claim):
            orphans.stop_command(store, claim)
    return Repair(True, store.root.file(original), findings, dropped, tuple(closed), notes)


def _salvage_lines(log: Log, schema: Schema, change: Change, salvage: Salvage) -> Iterator[Fault]:
    """Feed the salvage, and yield the lines that it has to do without."""
    kept: set[tuple[int, datetime]] = set()
    for number, (_, event) in enumerate(read_lines(schema, log), 1):
        if isinstance(event, str):
            yield Fault(number, event)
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
