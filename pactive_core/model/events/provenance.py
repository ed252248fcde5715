"""Where words come from: a room of a source, or the sender of a message."""

from pactive_core.model.records import Record


class Room(Record, frozen=True):
    """The room of a source to which a run, a task or a note belongs."""

    source_id: str
    name: str
    owner: bool = False
    """What is written there is the owner's word."""

    @property
    def source(self) -> str:
        return self.source_id.partition("#")[0]

    @property
    def thread(self) -> str:
        return f"room:{self.source_id}/{self.name}"


UNKNOWN_ROOM = Room("", "")
"""Of a caller that may be reading outside text, with nothing to say from where."""


class Heard(Record, frozen=True):
    """One event from outside. Its `id` is taken once in its source's life."""

    id: str
    text: str
    sender: str | None = None
    mention: bool = False


class Sender(Record, frozen=True):
    """Who sent a message, and from what context. Its answer goes to `assistant_id`."""

    by_agent: bool = False
    assistant_id: str | None = None
    session_id: str | None = None
    context: str | None = None


def outside(room: Room | None) -> Room | None:
    """The room, if what is written there is not the owner's word."""
    return room if room and not room.owner else None
