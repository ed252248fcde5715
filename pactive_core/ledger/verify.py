"""`ledger verify`: reads every line, and goes on past a bad one."""

from collections.abc import Iterator

from pactive_core.errors import LedgerDamaged, LedgerError
from pactive_core.ledger import codec, watermark
from pactive_core.ledger.storage import Log, Storage, unreadable
from pactive_core.model.events.base import Event
from pactive_core.model.events.runs import Outcome, Triggered
from pactive_core.model.records import View
from pactive_core.model.schema import Schema
from pactive_core.model.state import State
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
    seen: set[str] = set()
    number = end = outcomes = 0
    for number, (size, event) in enumerate(read_lines(schema, log), 1):
        end += size
        if isinstance(event, str):
            faults.append(Fault(number, event))
            state.seq += 1
            continue
        if event.seq != state.seq + 1:
            faults.append(Fault(number, f"its seq is {event.seq} where {state.seq + 1} is due"))
        if fault := _fold_or_fault(state, event, seen):
            faults.append(Fault(number, fault))
        else:
            outcomes += isinstance(event, Outcome)
        state.seq = event.seq
    try:
        codec.check_first_line(storage.name, log.first_line())
    except LedgerDamaged as damage:
        faults = faults or [Fault(1, damage.cause)]
    try:
        watermark.check(storage, schema, mark, log, end)
    except LedgerError as damage:
        faults.append(Fault(None, damage.cause))
    torn = max(0, log.size - end)
    return Verification(
        not faults, number, len(seen), outcomes, len(state.runs), torn, tuple(faults)
    )


def read_lines(schema: Schema, log: Log) -> Iterator[tuple[int, Event | str]]:
    """Yield each whole line's size, and its event or else what is wrong with it."""
    for block in log.blocks(0):
        for line in codec.split(block):
            try:
                event = codec.decode(schema, line)
                yield len(line) + 1, implausible(event) or event
            except codec.BadLine as bad:
                yield len(line) + 1, bad.fault


def _fold_or_fault(state: State, event: Event, triggered: set[str]) -> str | None:
    if isinstance(event, Triggered):
        if event.run_id in triggered:
            return f"{event.run_id} was triggered before"
        triggered.add(event.run_id)
    return fold_checked(state, event)
