"""What all events share: the base class, the actor, and the windows that limits count."""

from bisect import bisect_right, insort
from collections.abc import Callable
from datetime import datetime, timedelta
from operator import itemgetter
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from pactive_core.model.events.provenance import Room
from pactive_core.model.records import Instant, Record

if TYPE_CHECKING:
    from pactive_core.model.state import State

Entry = TypeVar("Entry", datetime, tuple[datetime, str], tuple[datetime, int, float])

_first = itemgetter(0)
_TRIM_BATCH, _TRIM_EVERY = 32, 16
"""Old entries leave a window in batches, and only some inserts look. That keeps replay cheap."""


class Actor(Record, frozen=True):
    """The person or agent who gave a command. A `run_id` names the turn that pactive started."""

    kind: Literal["person", "agent"]
    assistant: str | None = None
    run_id: str | None = None
    session_id: str | None = None
    room: Room | None = None
    """The chat or thread for which that turn runs."""


PERSON = Actor("person")
UNKNOWN_RUN = "unknown"
"""The `run_id` of an agent whose turn cannot be identified. pactive may have started that turn."""
DECIDER_RUN = "decider"
"""The `run_id` of a source's decider, which reads outside text and may do nothing."""


def _type_name(class_name: str) -> str:
    return class_name[0].lower() + class_name[1:]


class Event(Record, frozen=True, tag_field="type", tag=_type_name):
    """One line of the ledger, numbered by `seq`. What pactive does by itself has no actor."""

    seq: int
    at: Instant
    actor: Actor | None = None

    @property
    def type(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def author(self) -> str | None:
        """The id of the run whose agent caused the event, or else `person` or `agent`."""
        return (self.actor.run_id or self.actor.kind) if self.actor else None

    @property
    def watermark_id(self) -> str | None:
        """The id of what is about to be sent, if losing this event would have it sent twice."""
        return None

    @property
    def history_keys(self) -> tuple[str, ...]:
        """The keys by which `History.find` finds this event: ids and names, never free text.

        If those of an existing type change, raise `LAYOUT` in `ledger/index/rows.py`.
        """
        return ()

    def apply(self, state: "State") -> None:
        """Fold this event into the state. Some events are kept only to be shown."""


def add_to_window(entries: list[Entry], entry: Entry, window: timedelta) -> None:
    """Insert an entry into a sorted list that a limit counts, and drop those two windows old.

    A clock that jumps ahead makes one window seem to pass, and after its correction the entries
    must count again. So an entry goes only once a second window has passed after the jump.
    """
    if entries and entry < entries[-1]:
        insort(entries, entry)
    else:
        entries.append(entry)
    if len(entries) % _TRIM_EVERY == 0 and len(entries) > 2 * _TRIM_BATCH:
        time_of: Callable[[Any], datetime] = _first if isinstance(entry, tuple) else lambda at: at
        newest, left_at = time_of(entries[-1]), time_of(entries[_TRIM_BATCH]) + window
        if newest - left_at > window:
            first_after = entries[bisect_right(entries, left_at, key=time_of)]
            if newest - time_of(first_after) > window:
                del entries[:_TRIM_BATCH]
