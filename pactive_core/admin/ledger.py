"""`Pactive.ledger`: reads, verifies, repairs, moves and erases from the ledger."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import TYPE_CHECKING, TypeVar, overload

from msgspec.structs import replace

from pactive_core.admin.events import After, Events, Types
from pactive_core.admin.salvage import Salvage
from pactive_core.errors import LedgerUnsupported
from pactive_core.ledger import cache, codec
from pactive_core.ledger.integrity import restore, rewrite, watermark
from pactive_core.ledger.integrity.verify import Fault, Line, Verification, read_lines, verify
from pactive_core.ledger.reader import begin_ledger, random_text
from pactive_core.ledger.store import Store
from pactive_core.model.access import permissions
from pactive_core.model.change import Change
from pactive_core.model.config import TIMEZONE
from pactive_core.model.events.base import Actor, Event
from pactive_core.model.events.endings import Outcome
from pactive_core.model.events.root import FORMAT, FORMATS, PROTOCOL, Created, Repaired, Restored
from pactive_core.model.records import View
from pactive_core.model.time.when import When, parse_since
from pactive_core.runtime.api.arguments import AssistantRef, Path, RunRef, id_of
from pactive_core.runtime.context import Api
from pactive_core.runtime.dispatch import orphans

if TYPE_CHECKING:
    from pactive_core.admin.copying import Copy
    from pactive_core.admin.erase.steps import Erasure

E = TypeVar("E", bound=Event)


class Repair(View, frozen=True):
    """What a repair found, dropped and closed. `original` is where the damaged ledger is kept."""

    repaired: bool
    original: str | None = None
    findings: tuple[Fault, ...] = ()
    dropped: tuple[Fault, ...] = ()
    closed_runs: tuple[str, ...] = ()
    dropped_notes: tuple[str, ...] = ()
    restored: bool = False
    """Whether the state root was a restored backup or a copy."""


class Ledger(Api):
    @overload
    def events(
        self,
        *,
        after: After | None = None,
        types: type[E] | Iterable[type[E]],
        assistant: AssistantRef | None = None,
        since: When | None = None,
        follow: bool = False,
    ) -> Events[E]: ...
    @overload
    def events(
        self,
        *,
        after: After | None = None,
        types: Types | None = None,
        assistant: AssistantRef | None = None,
        since: When | None = None,
        follow: bool = False,
    ) -> Events[Event]: ...
    def events(
        self,
        *,
        after: After | None = None,
        types: Types | None = None,
        assistant: AssistantRef | None = None,
        since: When | None = None,
        follow: bool = False,
    ) -> Events[Event]:
        """Yield the events, oldest first, and with `follow` also new ones as they come.

        `after` is the `cursor` of an earlier iterator, an event, or its `seq`. `types` are event
        classes, or their names in the ledger.
        """
        permissions.require_person(
            self._context.actor, "read the ledger, which has stored commands"
        )
        with self._store.read() as (state, now):
            history = self._store.history
            return Events(
                self._store,
                state.seq,
                after=after,
                since=None if since is None else parse_since(since, now, TIMEZONE.of(state)),
                types=types,
                assistant_id=history.assistant_id(state, id_of(assistant)),
                follow=follow,
            )

    def verify(self) -> Verification:
        """Read every line, and check that each run is opened once and closed at most once."""
        result = verify(self._store.storage, self._store.schema)
        if not result.ok:  # So that the next command reads every line too, and stops.
            cache.drop(self._store.root, "snapshot", "hint")
        return result

    def repair(self, *, confirm: bool = False) -> Repair:
        """Rebuild a damaged ledger, or take over a restored state root, and pause everything."""
        permissions.require_confirmation(self._context.actor, confirm, "repair the ledger")
        repair = _repair(self._store, self._context.actor)
        if not (events := self._store.close_if_restored()):
            return repair
        closed = (event.run_id for event in events if isinstance(event, Outcome))
        notes = (note for event in events if isinstance(event, Restored) for note in event.notes)
        return replace(
            repair,
            repaired=True,
            restored=True,
            closed_runs=(*repair.closed_runs, *closed),
            dropped_notes=(*repair.dropped_notes, *notes),
        )

    def copy(self, to: Path, *, confirm: bool = False) -> "Copy":
        """Move the ledger to a folder or a database's URL, and leave this one paused for good.

        Without `confirm`, return what would be copied. After a crash, the same call finishes.
        """
        from pactive_core.admin.copying import copy

        actor = self._context.actor
        permissions.require_person(actor, "move the ledger", needs_confirm=confirm)
        return copy(self._store, to, actor, confirm)

    def erase(
        self,
        *,
        text: str | bytes | None = None,
        run: RunRef | None = None,
        assistant: AssistantRef | None = None,
        before: When | None = None,
        confirm: bool = False,
    ) -> "Erasure":
        """Remove a text, or prompts and answers, from every file of the state root, for good.

        Give exactly one of the four. Without `confirm`, return what would go, and change nothing.
        """
        from pactive_core.admin.erase.steps import Steps

        actor = self._context.actor
        permissions.require_person(actor, "erase from the ledger", needs_confirm=confirm)
        return Steps(self._store, actor, confirm, text, id_of(run), id_of(assistant), before).take()


def _repair(store: Store, actor: Actor) -> Repair:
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
            lines = read_lines(storage, schema, log, "repairing the ledger")
            dropped = tuple(_salvage_lines(lines, change, salvage))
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
        notes = salvage.recovery.possibly_sent_notes(sent_by)
        repaired = change.record(Repaired, original=original, dropped=numbers, notes=notes)
        if is_restored := restore.is_watermark_restored(storage):
            storage.identity.detach()
        else:
            storage.identity.renew(0)  # The lines are about to get new numbers.
        rewrite.replace_log(storage, schema, [codec.encode(change.events)], original)
        storage.write_watermark(watermark.encode(mark, repaired, 0, sent_by))
        watermark.follow_its_line(storage, schema)
        storage.identity.note_send(repaired.seq, [])
    for claim in () if is_restored else in_flight:
        if change.state.machines.is_ours(claim) and not store.liveness.is_held(claim):
            orphans.stop_command(store, claim)
    kept = f"{original} in pactive_files" if storage.database else store.root.file(original)
    return Repair(True, kept, findings, dropped, tuple(closed), notes)


def _salvage_lines(lines: Iterator[Line], change: Change, salvage: Salvage) -> Iterator[Fault]:
    """Feed the salvage, and yield the lines that it has to do without."""
    kept: set[tuple[int, datetime]] = set()
    for number, (_, event, fault) in enumerate(lines, 1):
        if event is None:
            yield Fault(number, fault or "")
            continue
        if isinstance(event, Created):
            if event.protocol != PROTOCOL or event.format not in FORMATS:
                yield Fault(number, f"it does not name {PROTOCOL} format {FORMAT}")
                continue
            event = replace(event, format=FORMAT)
        if change.state.seq == 0 and not isinstance(event, Created):
            now, change.now = change.now, event.at
            begin_ledger(change)
            change.now = now
        doubled = (event.seq, event.at) in kept
        kept.add((event.seq, event.at))
        if fault := "it repeats an earlier line" if doubled else salvage.keep(event):
            yield Fault(number, fault)
