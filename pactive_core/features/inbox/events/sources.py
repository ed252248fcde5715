"""Sources of outside events, and the events that wait for a decision."""

from collections.abc import Container
from datetime import datetime
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from pactive_core.features.inbox.events.base import HeardEvent, SourceEvent, sources_of
from pactive_core.features.inbox.events.chat import CursorSaved, OwnerCommand, PairingOffered
from pactive_core.features.inbox.events.replies import Reply
from pactive_core.features.memory.events import forget_threads
from pactive_core.model.access.rooms import set_source_policy
from pactive_core.model.events.base import add_to_window
from pactive_core.model.events.clock import Move
from pactive_core.model.events.provenance import Allowance, Heard, Room, SourcePolicy
from pactive_core.model.events.settings import StoredCommand
from pactive_core.model.records import Record
from pactive_core.model.state import State
from pactive_core.model.time.durations import HOUR

Capture = Literal["all", "mention"]
Route = Literal["direct", "decision"]
Policy = Literal["queue", "append", "preempt", "steer"]
Verdict = Literal["wake", "note", "ignore"]


class RoomRules(Record, frozen=True):
    """A room's own settings, which override its source's."""

    capture: Capture | None = None
    route: Route | None = None
    policy: Policy | None = None


class ChannelSpec(Record, frozen=True):
    """The service to which the daemon connects a source."""

    adapter: str
    env_file: str
    options: dict[str, str] = {}
    is_chat: bool = True
    """Whether people talk there, and get answers. A webhook only delivers events."""
    machine_id: str | None = None


class SourceSpec(Record, frozen=True):
    """A source's settings."""

    assistant_id: str | None = None
    paused: bool = False
    capture: Capture = "all"
    route: Route = "direct"
    policy: Policy = "queue"
    rooms: dict[str, RoomRules] = {}
    owner_rooms: tuple[str, ...] = ()
    senders: tuple[str, ...] = ()
    """Empty for anyone."""
    allow: tuple[Allowance, ...] = ()
    max_waiting: int = 10_000
    listen: StoredCommand | None = None
    decider: StoredCommand | None = None
    reply: StoredCommand | None = None
    to_session: bool = False
    """Whether its strangers' text may go to a person's open session."""
    channel: ChannelSpec | None = None
    only_rooms: tuple[str, ...] = ()
    """The rooms in which strangers are heard. Empty for all."""
    paired: dict[str, str | None] = {}
    """The senders who are owners, each with the direct chat in which they paired, if any."""
    name: str | None = None
    """Set once the source is renamed, since its id holds its first name."""

    @property
    def is_chat(self) -> bool:
        return bool(self.channel and self.channel.is_chat)

    @property
    def service(self) -> str | None:
        return self.channel.adapter if self.channel else None

    @property
    def should_listen(self) -> bool:
        return bool(self.connection and self.assistant_id and not self.paused)

    @property
    def connection(self) -> StoredCommand | ChannelSpec | None:
        """The listener or the channel that the daemon keeps running for it, if any."""
        return self.listen or self.channel

    @property
    def connection_kind(self) -> str:
        return "channel" if self.channel else "listener"

    def paired_in(self, room: str) -> str | None:
        """Return the owner whose direct chat the room is, if one paired there."""
        return {chat: sender for sender, chat in self.paired.items()}.get(room)

    def readers_of(self, room: str) -> tuple[str | None, ...]:
        """Return who may be alone in a room for it to be private. None stands for anyone."""
        if owner := self.paired_in(room):
            return (owner,)
        return (None,) if room in self.owner_rooms else tuple(self.paired)

    def hears(self, room: str, sender: str | None) -> bool:
        """Return whether it takes events from that sender in that room, if they are no owner."""
        if self.senders and sender not in self.senders:
            return False
        if room in self.owner_rooms or room in self.only_rooms:
            return True
        return not self.only_rooms and bool(self.senders or not self.is_chat)

    @property
    def rooms_of_owners(self) -> tuple[str, ...]:
        return (*self.owner_rooms, *filter(None, self.paired.values()))

    @property
    def poster(self) -> ChannelSpec | StoredCommand | None:
        """What posts its replies, if anything does."""
        return self.channel if self.is_chat else self.reply

    @property
    def posts_replies(self) -> bool:
        return self.poster is not None

    def rules_of(self, room: str) -> RoomRules:
        """Return the room's own rules, with the source's for those that it does not set."""
        own = self.rooms.get(room) or RoomRules()
        capture, route = own.capture or self.capture, own.route or self.route
        return RoomRules(capture, route, own.policy or self.policy)

    @property
    def labels(self) -> set[str]:
        """The rooms and the senders that it names."""
        return {*self.rooms, *self.owner_rooms, *self.only_rooms, *self.senders, *self.paired}


class Source(Struct, array_like=True):
    """A source of outside events, with all that waits in it."""

    id: str
    spec: SourceSpec
    counts: dict[str, int] = {}
    """How many events were accepted, and how many turned away for each reason."""
    undecided: dict[str, "Received"] = {}
    asked: list[datetime] = []
    """When its decider answered or failed, for at least the last hour."""
    decider_fault: str | None = None
    reply_fault: str | None = None
    last_runs: dict[str, str] = {}
    """By room: its newest run, while that is open."""
    replies: dict[str, Reply] = {}
    """By `ReplyEvent.key`."""
    commands: dict[str, OwnerCommand] = {}
    """By event id: the owners' commands that have no answer yet."""
    told_to_wait: dict[str, str] = {}
    """By room: the held run of which that room has been told."""
    pairing: PairingOffered | None = None
    cursor: CursorSaved | None = None
    former_rooms: tuple[str, ...] = ()
    """The direct chats of removed owners. Nothing of the owner's is posted there."""
    shared_rooms: tuple[str, ...] = ()
    """The owners' direct chats in which others were last seen."""
    is_down: bool = False
    """Whether its channel or listener has failed for long enough to tell a person."""

    @property
    def name(self) -> str:
        return self.spec.name or self.id.partition("#")[0]

    @property
    def owed_answers(self) -> list[str]:
        """The keys of the answers that its rooms are owed. A notice can still go elsewhere."""
        owed = (reply.owed for reply in self.replies.values())
        return [each.key for each in owed if each.answer_of and each.kind != "notice"]

    def set_spec(self, state: State, spec: SourceSpec) -> None:
        """Replace the source's settings, and with them the part that the core reads."""
        old, new = self.spec.channel, spec.channel
        if not (old and new and (old.adapter, old.options) == (new.adapter, new.options)):
            self.cursor = None
        former = self._former_rooms(spec)
        gone = {*former} - {*self.former_rooms}
        if self.spec.paired.keys() - spec.paired.keys():  # They may have had other direct chats.
            private = (each.owed for each in self.replies.values() if each.owed.is_private)
            theirs = {owed.room for owed in private if owed.sender not in spec.paired}
            gone |= theirs - {*spec.rooms_of_owners}
        self.drop_replies(state, gone)
        self.spec, self.former_rooms = spec, former
        self.is_down &= spec.should_listen
        policy = SourcePolicy(
            id=self.id,
            name=self.name,
            paired=tuple(spec.paired),
            former_rooms=former,
            shared_rooms=tuple(r for r in self.shared_rooms if r in spec.rooms_of_owners),
            is_chat=spec.is_chat,
            paired_rooms=tuple(dict.fromkeys(filter(None, spec.paired.values()))),
            named_rooms=(*spec.rooms, *spec.only_rooms),
            assistant_id=spec.assistant_id,
            paused=spec.paused,
            owner_rooms=spec.owner_rooms,
            allow=spec.allow,
            to_session=spec.to_session,
            posts_replies=spec.posts_replies,
        )
        set_source_policy(state, self.id, policy)

    def _former_rooms(self, spec: SourceSpec) -> tuple[str, ...]:
        """Return the former rooms under new settings. One opens if it is then named anew."""
        named_anew = {*spec.only_rooms} - {*self.spec.only_rooms}
        still = (room for room in self.former_rooms if room not in named_anew)
        groups = {*spec.only_rooms} & {*self.shared_rooms}
        had = (*still, *(room for room in self.spec.rooms_of_owners if room not in groups))
        former = dict.fromkeys(room for room in had if room not in spec.rooms_of_owners)
        return tuple(former) if spec.is_chat else ()

    def drop_replies(self, state: State, rooms: Container[str] | None = None) -> None:
        """Give up the replies that these rooms are owed, or all."""
        for reply in list(self.replies.values()):
            if rooms is None or reply.owed.room in rooms:
                reply.end(state, "dropped")
                self.count("reply-dropped")

    def count(self, what: str, number: int = 1) -> None:
        self.counts[what] = self.counts.get(what, 0) + number


class SourceSet(SourceEvent, frozen=True, kw_only=True):
    """A source was added, edited, bound, unbound, paused or resumed. The event holds all of it."""

    source: SourceSpec

    def apply(self, state: State) -> None:
        source = sources_of(state).setdefault(self.source_id, Source(self.source_id, self.source))
        source.set_spec(state, self.source)
        source.decider_fault = None
        state.note_env_files(self.source.listen, self.source.decider, self.source.reply)
        if self.source.channel:
            state.env_files[self.source.channel.env_file] = None
        if not self.source.posts_replies:
            source.drop_replies(state)
            source.commands.clear()
        for reply in source.replies.values():
            reply.failures, reply.failed_at = 0, None


class SourceRemoved(SourceEvent, frozen=True, kw_only=True):
    def apply(self, state: State) -> None:
        sources_of(state)[self.source_id].drop_replies(state)
        del sources_of(state)[self.source_id]
        set_source_policy(state, self.source_id, None)
        rooms = f"room:{self.source_id}/"
        for notes in state.notes.values():
            for key in [k for k, n in notes.items() if n.room and n.room.thread.startswith(rooms)]:
                del notes[key]
        for assistant in state.assistants.values():
            memos = assistant.room_memos.items()
            assistant.room_memos = {key: memo for key, memo in memos if not key.startswith(rooms)}
        forget_threads(state, rooms)


class ConnectionSeen(SourceEvent, frozen=True, kw_only=True):
    """A source's channel or listener has stayed down, or works again."""

    is_down: bool

    def apply(self, state: State) -> None:
        sources_of(state)[self.source_id].is_down = self.is_down


class TurnedAway(SourceEvent, frozen=True, kw_only=True):
    """Events that were not kept, counted by reason."""

    counts: dict[str, int]
    notes: tuple[str, ...] = ()
    """The ids of the waiting notes that gave way to newer events, counted as `displaced`."""

    def apply(self, state: State) -> None:
        source = sources_of(state)[self.source_id]
        for waiting in state.notes.values() if self.notes else ():
            for note_id in self.notes:
                waiting.pop(note_id, None)
        for reason, number in self.counts.items():
            source.count(reason, number)


class Received(HeardEvent, frozen=True, kw_only=True):
    """An event came, and waits for its source's decider."""

    def apply(self, state: State) -> None:
        source = sources_of(state)[self.room.source_id]
        source.count("accepted")
        source.undecided[self.heard.id] = self


class Decided(SourceEvent, frozen=True, kw_only=True):
    """An event was triaged. Unless ignored, it stays undecided until it has its run or note."""

    assistant_id: str
    event_id: str
    decision: Verdict
    said: Verdict | None = None
    confidence: float | None = None
    reason: str | None = None
    """Why `decision` is not simply what the decider `said`."""
    detail: str | None = None
    asked: bool = False

    def apply(self, state: State) -> None:
        source = sources_of(state)[self.source_id]
        if self.decision == "ignore":
            del source.undecided[self.event_id]
        source.count(self.decision)
        if self.asked:
            add_to_window(source.asked, self.at, HOUR)
            source.decider_fault = None if self.said else self.detail


def on_event_accepted(state: State, room: Room, heard: Heard, new_run_id: str | None) -> None:
    """Count the event, unless it was counted when it began to wait for a decision."""
    source = sources_of(state)[room.source_id]
    if source.undecided.pop(heard.id, None) is None:
        source.count("accepted")
    if new_run_id:
        source.last_runs[room.name] = new_run_id


def on_room_run_closed(state: State, room: Room, run_id: str) -> None:
    source = sources_of(state).get(room.source_id)
    if source and source.last_runs.get(room.name) == run_id:
        del source.last_runs[room.name]
    if source and source.told_to_wait.get(room.name) == run_id:
        del source.told_to_wait[room.name]


def on_assistant_removed(state: State, assistant_id: str) -> None:
    for source in sources_of(state).values():
        if source.spec.assistant_id == assistant_id:
            source.set_spec(state, replace(source.spec, assistant_id=None))


def on_clock_set(state: State, move: Move) -> None:
    for source in sources_of(state).values():
        source.asked = sorted(map(move, source.asked))
