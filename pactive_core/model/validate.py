"""Checks a history for `verify` and `repair`: each step is legal, and each value possible."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache
from typing import Any

from msgspec import Struct

from pactive_core.errors import InvalidValue
from pactive_core.model import config
from pactive_core.model.events import endings, runs
from pactive_core.model.events.base import Event
from pactive_core.model.events.root import ConfigSet, Created
from pactive_core.model.state import State
from pactive_core.model.time.cron import cron_rule
from pactive_core.model.time.durations import LONGEST_SECONDS
from pactive_core.model.time.when import written
from pactive_core.model.time.zones import iana_name


def fold_checked(state: State, event: Event) -> str | None:
    """Fold the event, or say why it cannot follow `state`.

    A history with no fault opens a run once and closes it at most once, and the run is `ok`
    only after `delivered` and `answered`.
    """
    if fault := _fault_in(state, event):
        return fault
    try:
        state.fold(event)
    except KeyError as missing:
        return dangling(missing)
    return None


def dangling(missing: KeyError) -> str:
    """Describe a fold's failed lookup. Each fold looks up before it changes anything."""
    return f"it refers to {missing.args[0]}, which does not exist"


def _fault_in(state: State, event: Event) -> str | None:
    if isinstance(event, Created) and state.seq:
        return "it starts a ledger, in the middle of one"
    # Evidence is late for one claim, whose run may have been released and still be open.
    if not isinstance(event, runs.RunEvent) or not event.phases:
        return None
    run = state.runs.get(event.run_id)
    if isinstance(event, runs.Triggered):
        task = state.tasks.get(event.task_id or "")
        if task and task.run_id:
            return f"{task.id} already has the open run {task.run_id}"
        return f"{event.run_id} is still open" if run else None
    if run is None:
        return f"{event.run_id} is not an open run"
    if (run.assistant_id, run.task_id) != (event.assistant_id, event.task_id):
        return f"{run.id} belongs to another assistant or task"
    if run.phase not in event.phases:
        return f"{run.id} cannot be {event.type} while it is {run.phase}"
    if isinstance(event, endings.Outcome) and event.status == "ok" and run.phase != "answered":
        return f"{run.id} is ok without an answer"
    return None


# Wide enough for any clock, and narrow enough that sums of times cannot overflow.
_FIRST, _LAST = datetime(1900, 1, 1, tzinfo=UTC), datetime(4000, 1, 1, tzinfo=UTC)


def implausible(record: Struct) -> str | None:
    """Return what is wrong with a value in this event, or in a part of one."""
    for field, key, is_sound in _checks_of(type(record)):
        value = getattr(record, field)
        if isinstance(value, Struct):
            if fault := implausible(value):
                return fault
        elif value is not None and not is_sound(value):
            return f"its {key} cannot be {str(value)!r:.80}"
    if isinstance(record, ConfigSet) and not _is_setting(record.key, record.value):
        return f"{record.key} cannot be {record.value!r:.80}"
    return None


def _is_instant(value: datetime | dict[str, datetime | None]) -> bool:
    if isinstance(value, dict):
        return all(map(_is_instant, filter(None, value.values())))
    return _FIRST <= value <= _LAST


def _is_setting(name: str, value: object) -> bool:
    if name == config.TIMEZONE.name:
        return isinstance(value, str) and iana_name(value) == value
    try:
        return name not in config.KEYS or config.KEYS[name].parse(value) == value
    except InvalidValue:
        return False


def _is_cron(expression: str) -> bool:
    try:
        return cron_rule(written(expression).lower()).expression == expression
    except InvalidValue:
        return False


_CHECKS: dict[str, Callable[[Any], object]] = {
    r"(\w+_)?(at|until)|anchor|before|deadline": _is_instant,
    r"(\w+_)?seconds": lambda seconds: 1 <= seconds <= LONGEST_SECONDS,
    "timezone": lambda zone: _is_setting(config.TIMEZONE.name, zone),
    "expression": _is_cron,
    "calendar": lambda country: _is_setting(config.CALENDAR.name, country),
    "run_id|holder": re.compile(r"[\w.-]{1,64}", re.ASCII).fullmatch,  # They name files.
    "task|rule": implausible,
}
"""By the name of the field."""


@cache
def _checks_of(kind: type[Struct]) -> list[tuple[str, str, Callable[[Any], object]]]:
    return [
        (field, key, check)
        for field, key in zip(kind.__struct_fields__, kind.__struct_encode_fields__, strict=True)
        for names, check in _CHECKS.items()
        if re.fullmatch(names, field)
    ]
