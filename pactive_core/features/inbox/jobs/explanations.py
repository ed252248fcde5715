"""Tells a room why a message did not do what its sender expects."""

from pactive_core.features.inbox.api import inbox
from pactive_core.features.inbox.events import Source
from pactive_core.features.inbox.jobs.attachments import short_id
from pactive_core.features.inbox.rules import owners
from pactive_core.features.inbox.rules.intake import Fate, source_named
from pactive_core.features.inbox.rules.parse import Arrival
from pactive_core.ledger.store import Store
from pactive_core.model.change import Change
from pactive_core.model.events.provenance import Room

_NOT_DIRECT = (
    "This room is named as an owner's, but others are in it. So only someone who has"
    " paired is an owner here, and I answer only when I am mentioned."
)
_WRONG_CODE = "That code is wrong, or has lapsed. `pactive source pair` makes a new one."
_FULL = "That message was not kept, since too many are waiting. Send it again later."


def why_no_owner(store: Store, source_id: str, event: Arrival, fate: Fate) -> None:
    """Tell someone who may take themselves for an owner why they are none."""
    with store.read() as (state, _):
        source = source_named(state, source_id)
        is_owner_room = event.room in source.spec.owner_rooms
        is_in_group = is_owner_room and not owners.room_of(source, event).owner
        may_be_a_code = fate == "sender" and source.pairing is not None

    def decide(change: Change) -> None:
        source, room = source_named(change.state, source_id), Room(source_id, event.room)
        if is_in_group:
            _tell_once(store, change, source, room, _NOT_DIRECT, f"group {event.room}")
        elif source.pairing and owners.is_wrong_code(change, source, event):
            occasion = f"code {event.room} {source.pairing.seq}"
            _tell_once(store, change, source, room, _WRONG_CODE, occasion)

    if is_in_group or may_be_a_code:
        store.change(decide)


def why_unread(store: Store, change: Change, source: Source, event: Arrival, why: str) -> None:
    """Tell someone who expects an answer that their message cannot be read."""
    is_pairing = source.pairing and change.now < source.pairing.until and event.is_direct
    if is_pairing or owners.is_heard(source.spec, event):
        _tell_sender(store, change, source, event, f"That message cannot be read, since {why}.")


def why_dropped(store: Store, source_id: str, event: Arrival) -> None:
    """Tell someone who expects an answer that the source had no space for their message."""

    def decide(change: Change) -> None:
        _tell_sender(store, change, source_named(change.state, source_id), event, _FULL)

    store.change(decide)


def _tell_sender(store: Store, change: Change, source: Source, event: Arrival, text: str) -> None:
    if event.mention and event.is_from_person:
        room = owners.room_of(source, event)
        # Anyone but an owner is told once an hour, since no limit counts these posts.
        occasion = str(event.id) if room.owner else f"{room.name} {change.now:%F %H}"
        _tell_once(store, change, source, room, text, occasion)


def _tell_once(
    store: Store, change: Change, source: Source, room: Room, text: str, occasion: str
) -> None:
    """Queue a text for the room, unless one was queued for this occasion."""
    assistant_id, post_id = source.spec.assistant_id or "", f"p-{short_id(source.id, occasion)}"
    inbox.post_once(store, change, room, assistant_id, f"[pactive] {text}", post_id)
