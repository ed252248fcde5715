"""What the index holds: the rows that events add, and the ranges of keys in which to find them.

| Key | Then | Numbers |
|---|---|---|
| one of an event's `history_keys` | its offset | |
| `opened RUN` | the trigger's offset | the same, if the run had no other step yet |
| `steps RUN` | the first one's offset | the offsets of some of a run's steps |
| `closed STATUS GROUP` | the trigger's offset | |
| `ended GROUP` | the outcome's offset, for a run of a room or a message | |
| `set back` | the offset of an event that is earlier than the one before it | |
| `used LENGTH` | such a period, an assistant, a task | the last trigger's offset, and `Totals` |
| `outcome` | a UTC day, an assistant, a task, a status, a sign | the greatest signed time |
"""

from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from operator import neg
from typing import cast
from zlib import crc32

from msgspec import Struct

from pactive_core.ledger.index.pages import AFTER_ALL_KEYS, Numbers, Range, Row, combined
from pactive_core.ledger.storage import Log
from pactive_core.model.events.base import Event
from pactive_core.model.events.endings import Outcome
from pactive_core.model.events.provenance import thread_keys
from pactive_core.model.events.runs import Claimed, RunEvent, Status, Triggered
from pactive_core.model.events.usage import Usage
from pactive_core.model.events.waiting import Released
from pactive_core.model.explain.steps import claim_in, usage_in
from pactive_core.model.runs.totals import Totals

LAYOUT = 7
"""Raise this when the events of an existing ledger would give other rows, as with a new key."""
SET_BACK = "set back"

Steps = list[tuple[int, RunEvent]]
"""A run's steps in order, each with its offset."""

_EPOCH, _MICROSECOND = datetime(1, 1, 1, tzinfo=UTC), timedelta.resolution
_DAY = 86_400_000_000
_PERIODS = (1, _DAY, 32 * _DAY)
"""In microseconds. Each is a multiple of the one before, and the first keeps turns apart."""


class Position(Struct, frozen=True, array_like=True):
    """How much of a log has been indexed."""

    end: int = 0
    tail_crc: int = 0
    at: datetime = _EPOCH
    """The time of the last event."""

    def is_in(self, log: Log) -> bool:
        return crc32(log.tail(self.end)) == self.tail_crc


def steps_of(run_id: str, end: int) -> tuple[Range, Range]:
    """Return the ranges that have a run's steps before `end`."""
    return between(f"opened {run_id}", 0, end), between(f"steps {run_id}", 0, end)


def closed_key(status: str, group: str) -> str:
    return f"closed {status} {group}"


def ended_key(group: str) -> str:
    return f"ended {group}"


def between(key: str, start: int, end: int) -> Range:
    """Return the range of a key's rows with an offset from `start` up to `end`."""
    return _at(key, start), _at(key, end)


def starting(key: str, length: int) -> Range:
    """Return the range of the rows of all keys that have this start and this length."""
    return f"{length} {key}", f"{length} {key}{AFTER_ALL_KEYS}"


def offset_in(row_key: str) -> int:
    return int(row_key.rpartition(" ")[2], 16)


def used_since(since: datetime) -> Iterator[Range]:
    """Yield ranges that have each turn from `since` on once, in periods as long as can be."""
    start = max(0, (since - _EPOCH) // _MICROSECOND)
    for length, longer in pairwise(_PERIODS):
        end = start + -start % longer
        yield _period(length, start), _period(length, end)
        start = end
    yield _period(_PERIODS[-1], start), f"used {_PERIODS[-1]:x} {AFTER_ALL_KEYS}"


def outcomes_since(since: datetime) -> Range:
    """Return the range with each day's first and last outcomes, from the day of `since` on."""
    return _day((since - _EPOCH) // _MICROSECOND), f"outcome {AFTER_ALL_KEYS}"


def outcome_in(row: Row) -> tuple[tuple[str, str | None], Status, datetime]:
    """Return the assistant and the task, the status and the time of a row of outcomes."""
    _, assistant_id, task_id, status, _ = row[0].split("\n")
    at = _EPOCH + abs(row[1][0]) * _MICROSECOND
    return (assistant_id, task_id or None), cast(Status, status), at


def user_in(row_key: str) -> tuple[str, str | None]:
    """Return the assistant and the task of a row of totals."""
    _, assistant_id, task_id = row_key.split("\n")
    return assistant_id, task_id or None


def rows_of(
    events: Iterable[tuple[int, Event]],
    last_at: datetime,
    earlier_steps: Callable[[str], Steps],
) -> tuple[dict[str, Numbers], datetime]:
    """Return the rows that events add, and the last one's time. Each comes with its offset."""
    rows: dict[str, Numbers] = {}
    runs: dict[str, Steps] = {}
    for offset, event in events:
        for key in event.history_keys:
            rows[_at(key, offset)] = ()
        if isinstance(event, RunEvent):
            runs.setdefault(event.run_id, []).append((offset, event))
        if isinstance(event, Outcome):
            _note_outcome(rows, event)
        if event.at < last_at:
            rows[_at(SET_BACK, offset)] = ()
        last_at = event.at
    for run_id, new in runs.items():
        first, last = new[0][0], new[-1][1]
        if isinstance(last, Triggered):
            # Run ids are random, so among the steps a flood of new runs would rewrite every page.
            rows[_at(f"opened {run_id}", first)] = (first,)
        else:
            rows[_at(f"steps {run_id}", first)] = tuple([offset for offset, _ in new])
            _add_run(rows, earlier_steps(run_id) if _needs_earlier_steps(new) else [], new)
    return rows, last_at


def _needs_earlier_steps(new: Steps) -> bool:
    """Return whether the steps close a run or change its totals, and it began before them."""
    return not isinstance(new[0][1], Triggered) and any(
        isinstance(step, Claimed | Released | Outcome) or getattr(step, "usage", None)
        for _, step in new
    )


def _add_run(rows: dict[str, Numbers], old: Steps, new: Steps) -> None:
    """Add the rows for a run's outcome, and put its new totals in the place of the old."""
    offset, trigger = (old or new)[0]
    before, after = [step for _, step in old], [step for _, step in old + new]
    if claim := claim_in(before):
        _count(rows, claim, (offset, *map(neg, _totals(claim, before))))
    if claim := claim_in(after):
        _count(rows, claim, (offset, *_totals(claim, after)))
    for own_offset, step in new:
        if isinstance(step, Outcome) and isinstance(trigger, Triggered):
            for group in trigger.groups:
                rows[_at(closed_key(step.status, group), offset)] = ()
            for group in _threads_of(trigger) if trigger.room or trigger.sender else ():
                rows[_at(ended_key(group), own_offset)] = ()
        elif isinstance(step, Claimed) and step is not claim:
            # Had it been indexed before its release, it would have left its offset too.
            _count(rows, step, (offset, *Totals()))


def _threads_of(trigger: Triggered) -> tuple[str, ...]:
    """Return the groups of the threads in which a run was said. A room's is all assistants'."""
    keys = thread_keys(trigger.assistant_id, trigger.room, trigger.sender)
    return (trigger.room.thread, *keys) if trigger.room and keys else keys


def _totals(claim: Claimed, steps: list[RunEvent]) -> Totals:
    """Return a turn's totals. A script uses no tokens, so it never counts as unreported."""
    return Totals.of_turn(Usage() if claim.destination == "script" else usage_in(steps))


def _count(rows: dict[str, Numbers], claim: Claimed, numbers: Numbers) -> None:
    """Add the numbers to each period that the claim is in."""
    at, user = (claim.at - _EPOCH) // _MICROSECOND, f"{claim.assistant_id}\n{claim.task_id or ''}"
    for length in _PERIODS:
        key = f"{_period(length, at)}\n{user}"
        rows[key] = combined(rows[key], numbers) if key in rows else numbers


def _note_outcome(rows: dict[str, Numbers], outcome: Outcome) -> None:
    """Keep the times of the first and the last such outcome in a UTC day.

    In any zone that day has one midnight, so these two tell which local days had such an outcome.
    A row keeps its greatest number, so the first time is stored as a negative.
    """
    at = (outcome.at - _EPOCH) // _MICROSECOND
    alike = f"{_day(at)}\n{outcome.assistant_id}\n{outcome.task_id or ''}\n{outcome.status}\n"
    for key, signed in (f"{alike}+", (at,)), (f"{alike}-", (-at,)):
        rows[key] = max(signed, rows.get(key, signed))


def _day(at: int) -> str:
    return f"outcome {at // _DAY:06x}"


def _period(length: int, at: int) -> str:
    return f"used {length:x} {at // length:016x}"


def _at(key: str, offset: int) -> str:
    """Join a key and an offset. With the key's length first, no key's rows lie among another's."""
    return f"{len(key)} {key} {offset:011x}"
