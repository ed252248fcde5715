"""What only a chat has: pairing, the owner's commands, and a channel's place in its messages."""

from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from pactive_core.features.inbox.events.base import HeardEvent, SourceEvent, sources_of
from pactive_core.model.events.provenance import heard_key
from pactive_core.model.records import Instant
from pactive_core.model.state import State


class PairingOffered(SourceEvent, frozen=True, kw_only=True):
    """A person was shown a code. Whoever first sends it becomes an owner."""

    sha256: str
    until: Instant

    def apply(self, state: State) -> None:
        sources_of(state)[self.source_id].pairing = self


class Paired(SourceEvent, frozen=True, kw_only=True):
    """A sender gave the code, and is an owner. `room` is their direct chat, if it is known."""

    sender: str
    room: str | None
    event_id: str

    @property
    def history_keys(self) -> tuple[str, ...]:
        return (heard_key(self.source_id, self.event_id),)

    def apply(self, state: State) -> None:
        source = sources_of(state)[self.source_id]
        paired = source.spec.paired | {self.sender: self.room}
        source.set_spec(state, replace(source.spec, paired=paired))
        source.pairing = None


class RoomSeen(SourceEvent, frozen=True, kw_only=True):
    """The service showed that an owner's direct chat now has others in it, or no longer has."""

    room: str
    is_direct: bool

    def apply(self, state: State) -> None:
        source = sources_of(state)[self.source_id]
        others = tuple(room for room in source.shared_rooms if room != self.room)
        source.shared_rooms = others if self.is_direct else (*others, self.room)
        source.set_spec(state, source.spec)


class CursorSaved(SourceEvent, frozen=True, kw_only=True):
    """All that a channel got up to this place is on record. An empty cursor has it start anew."""

    cursor: str

    def apply(self, state: State) -> None:
        sources_of(state)[self.source_id].cursor = self if self.cursor else None


class CommandReceived(HeardEvent, frozen=True, kw_only=True):
    """An owner wrote a command, such as `/status`. It stays open until its answer is owed."""

    def apply(self, state: State) -> None:
        source = sources_of(state)[self.room.source_id]
        source.count("accepted")
        source.commands[self.heard.id] = OwnerCommand(self)


class OwnerCommand(Struct, array_like=True):
    received: CommandReceived
    begun_at: datetime | None = None
    machine_id: str | None = None

    @property
    def has_begun(self) -> bool:
        return self.begun_at is not None


class CommandBegun(SourceEvent, frozen=True, kw_only=True):
    """An owner's command is about to be carried out. This is on disk first, so none runs twice."""

    event_id: str
    machine_id: str | None = None

    def apply(self, state: State) -> None:
        command = sources_of(state)[self.source_id].commands[self.event_id]
        command.begun_at, command.machine_id = self.at, self.machine_id


EVENTS = PairingOffered | Paired | RoomSeen | CursorSaved | CommandReceived | CommandBegun
