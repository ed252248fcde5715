"""Keeps a turn's end in the local folder while the database is lost, in case its process dies.

The process deletes the file once it has recorded that end. Otherwise the next round of its
machine records it, and until then the run does not count as abandoned.
"""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec

from pactive_core.errors import InvalidValue, PactiveError
from pactive_core.ledger import posix
from pactive_core.ledger.store import Store
from pactive_core.model.change import Change
from pactive_core.model.events.endings import Late, Outcome
from pactive_core.model.events.runs import Answered, Claimed, RunEvent, Status
from pactive_core.model.events.usage import checked_usage
from pactive_core.model.runs import outcome
from pactive_core.model.runs.receipts import (
    Answer,
    Arrived,
    Ended,
    Limited,
    NotSent,
    Receipt,
    storable,
)
from pactive_core.runtime.dispatch import reporting

_FOLDER = "reports"
_KINDS: dict[str, type[Receipt]] = {
    kind.__name__: kind for kind in (Arrived, Answer, Ended, Limited, NotSent)
}


class KeptReport(msgspec.Struct, frozen=True):
    """All that the ledger has yet to be told of a turn that is over."""

    receipts: list[tuple[str, dict[str, Any]]]
    stop: tuple[Status, str] | None
    """The status and the reason with which pactive has stopped the turn."""
    resumes: bool


def keep(
    store: Store,
    claim: Claimed,
    receipts: Sequence[Receipt],
    stop: tuple[Status, str] | None,
    resumes: bool,
) -> None:
    """Write the report, masked. If that fails, the process still has it in memory."""
    with suppress(OSError, PactiveError):
        known = [each for each in receipts if type(each) in _KINDS.values()]
        checked = reporting.validated(known, store.secrets.mask)
        content = msgspec.msgpack.encode(KeptReport([*map(_as_fields, checked)], stop, resumes))
        posix.write_durably(store.root, f"{_FOLDER}/{_name(claim)}", content)


def is_kept(store: Store, claim: Claimed) -> bool:
    return os.path.exists(store.root.file(_FOLDER, _name(claim)))


def forget(store: Store, claim: Claimed) -> None:
    _remove(store, _name(claim))


def record_those_of_the_dead(store: Store, stop_command: Callable[[Claimed], None]) -> None:
    """Record and delete each report whose process has gone."""
    try:
        names = os.listdir(store.root.file(_FOLDER))
    except FileNotFoundError:
        return
    for name in names:
        with store.read():
            steps = store.history.steps(name.rpartition("-")[0])
        claim = next((s for s in steps if isinstance(s, Claimed) and _name(s) == name), None)
        if claim and store.liveness.is_held(claim):
            continue
        if claim:
            if store.liveness.progress(claim).is_running:
                stop_command(claim)
            _record(store, claim)
        _remove(store, name)


def _record(store: Store, claim: Claimed) -> None:
    try:
        with open(store.root.file(_FOLDER, _name(claim)), "rb") as file:
            report = msgspec.msgpack.decode(file.read(), type=KeptReport)
        given = [_KINDS[kind](**fields) for kind, fields in report.receipts]
    except (FileNotFoundError, msgspec.DecodeError, UnicodeError, KeyError, TypeError):
        return  # Another process has just recorded it, or it is damaged and its run is `unknown`.
    with suppress(InvalidValue):
        receipts = reporting.validate_and_spill(store, claim.run_id, given)
        store.change(partial(_decide, store, claim, report, receipts))


def _decide(
    store: Store, claim: Claimed, report: KeptReport, receipts: list[Receipt], change: Change
) -> None:
    """Record what the log lacks. A commit whose answer was lost may have stored it."""
    run = change.state.runs.get(claim.run_id)
    if run is None:
        receipts = receipts[-1:] if _lacks_its_end(claim, store.history.steps(claim.run_id)) else []
    elif run.claim != claim or run.phase == "answered":
        return
    elif report.stop:
        outcome.begin_stopping(change, run, *report.stop)
    for receipt in receipts:
        reporting.record(store, change, claim, receipt, report.resumes)


def _lacks_its_end(claim: Claimed, steps: Sequence[RunEvent]) -> bool:
    """Return whether the run was closed with no word from the turn, as when it was given up."""
    after = [step for step in steps if step.seq > claim.seq]
    is_unknown = any(isinstance(step, Outcome) and step.status == "unknown" for step in after)
    return is_unknown and not any(isinstance(step, Answered | Late | Claimed) for step in after)


def _as_fields(receipt: Receipt) -> tuple[str, dict[str, Any]]:
    fields: dict[str, Any] = {
        name: storable(value) if isinstance(value, str) else value
        for name, value in msgspec.structs.asdict(receipt).items()
    }
    if "usage" in fields:
        fields["usage"] = checked_usage(fields["usage"])
    return type(receipt).__name__, fields


def _remove(store: Store, name: str) -> None:
    with suppress(FileNotFoundError):
        os.unlink(store.root.file(_FOLDER, name))


def _name(claim: Claimed) -> str:
    """Name a claim by its time, since a repair changes its `seq`."""
    return f"{os.path.basename(claim.run_id)}-{claim.at.timestamp()}"
