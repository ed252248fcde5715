"""What all indexes share. Each is derived from the state, follows its events, and is not stored."""

from typing import TYPE_CHECKING, Self, cast

from pactive_core.model.events.assistants import AssistantAdded, NoteLeft
from pactive_core.model.events.base import Event
from pactive_core.model.events.runs import RunEvent
from pactive_core.model.events.tasks import Scheduled, Unscheduled

if TYPE_CHECKING:
    from pactive_core.model.state import State

FREQUENT_EVENTS = RunEvent, Scheduled, Unscheduled, NoteLeft, AssistantAdded
"""The frequent events, which change only what they name. Any other may change anything."""


class StateIndex:
    """An index that is built when it is first asked for, and again after it has given up."""

    def __init__(self, state: "State") -> None:
        self.seq = state.seq

    @classmethod
    def of(cls, state: "State") -> Self:
        """Return the state's index, up to date."""
        index = state.indexes.get(cls)
        if index is None or index.seq != state.seq:
            index = state.indexes[cls] = cls(state)
        index.catch_up(state)
        return cast(Self, index)

    def follow(self, state: "State", event: Event) -> bool:
        """Note what an event has changed. Return False if the index must be built anew."""
        raise NotImplementedError

    def catch_up(self, state: "State") -> None:
        """Apply what `follow` has noted."""


def follow_all(state: "State", event: Event) -> None:
    """Show the indexes an event that was just folded, and drop those that cannot follow it."""
    for kind, index in [*state.indexes.items()]:
        index.seq += 1
        if index.seq != event.seq or not index.follow(state, event):
            del state.indexes[kind]
