"""The schema: all that the core must be given to read a ledger and to decide on its state."""

from collections.abc import Iterator
from functools import cache
from types import UnionType
from typing import get_args

from msgspec import Struct

from pactive_core.model.events import assistants, clock, notes, root, runs, sessions, tasks
from pactive_core.model.hooks import Hooks
from pactive_core.model.records import Record
from pactive_core.model.state import State

CORE_EVENTS = root.EVENTS | assistants.EVENTS | sessions.EVENTS | runs.EVENTS | notes.NoteLeft
CORE_EVENTS |= tasks.Scheduled | tasks.Unscheduled | clock.ClockStepped | clock.ClockRestored


class Schema(Struct, frozen=True, eq=False):
    """The core with a set of features. `features/wiring.py` builds the only one."""

    events: UnionType
    """Every type of event that a ledger can hold."""
    state: type[State]
    """A subclass that adds the features' fields and reactions."""
    hooks: Hooks


@cache
def layout(state: type[State]) -> str:
    """Return the field names of the state and its parts. A snapshot with others is unusable."""
    return str([kind.__struct_fields__ for kind in _mutable_structs(state)])


def _mutable_structs(annotation: object) -> Iterator[type[Struct]]:
    """Yield the structs in a type, but for records, which the ledger's format keeps stable.

    Quoted annotations are skipped, since resolving them would add 2 ms to each command.
    """
    parts = get_args(annotation)
    if isinstance(annotation, type) and issubclass(annotation, Struct):
        if annotation is Struct or issubclass(annotation, Record):
            return
        yield annotation
        parts = (*annotation.__bases__, *annotation.__annotations__.values())
    for part in parts:
        yield from _mutable_structs(part)
