"""The schema: all that the core must be given to read a ledger and to decide on its state."""

from collections.abc import Callable, Container
from datetime import datetime
from functools import cache
from types import UnionType

from msgspec import Struct

from pactive_core.model.change import Change, Hooks
from pactive_core.model.events import (
    assistants,
    clock,
    endings,
    logins,
    machines,
    moving,
    root,
    runs,
    sessions,
    tasks,
    waiting,
)
from pactive_core.model.records import Record
from pactive_core.model.state import State
from pactive_core.model.worktrees import events as worktree_events

CORE_EVENTS = root.EVENTS | assistants.EVENTS | sessions.EVENTS | runs.EVENTS | logins.EVENTS
CORE_EVENTS |= waiting.EVENTS | endings.EVENTS | worktree_events.EVENTS | clock.DeadlineMoved
CORE_EVENTS |= tasks.Scheduled | tasks.Unscheduled | clock.ClockStepped | clock.ClockRestored
CORE_EVENTS |= moving.EVENTS | machines.Copied


class Schema(Struct, frozen=True, eq=False):
    """The core with a set of features. `features/wiring.py` builds the only one."""

    events: UnionType
    """Every type of event that a ledger can hold."""
    state: type[State]
    """A subclass that adds the features' fields and reactions."""
    hooks: Hooks
    close_restored: Callable[[Change, datetime, Container[str]], None]
    """Closes all that was due by that time, and those one-offs, and pauses. It is not optional."""


@cache
def layout(state: type[State]) -> str:
    """Return the field names of the state and its parts. A snapshot with others is unusable.

    Records are skipped, which the ledger's format keeps stable. So are quoted annotations, since
    resolving them would add 2 ms to each command.
    """
    fields: dict[type, tuple[str, ...]] = {Struct: ()}
    pending: list[object] = [state]
    while pending:
        kind = pending.pop()
        if not isinstance(kind, type):
            pending += getattr(kind, "__args__", ())
        elif issubclass(kind, Struct) and not (issubclass(kind, Record) or kind in fields):
            fields[kind] = kind.__struct_fields__
            pending += *kind.__bases__, *kind.__annotations__.values()
    return str([*fields.values()])
