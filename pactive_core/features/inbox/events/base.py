"""What the inbox's events share."""

from collections.abc import Callable
from operator import attrgetter
from typing import TYPE_CHECKING

from pactive_core.model.events.base import Event
from pactive_core.model.events.provenance import Heard, Room, heard_key
from pactive_core.model.state import State

if TYPE_CHECKING:
    from pactive_core.features.inbox.events.sources import Source

sources_of: "Callable[[State], dict[str, Source]]" = attrgetter("sources")
"""Return the feature's part of the state: the sources, by id."""


class SourceEvent(Event, frozen=True, kw_only=True):
    source_id: str


class HeardEvent(Event, frozen=True, kw_only=True):
    """Holds a message from outside that has no run, so that a repeat of it is recognized."""

    room: Room
    heard: Heard

    @property
    def history_keys(self) -> tuple[str, ...]:
        return (heard_key(self.room.source_id, self.heard.id),)
