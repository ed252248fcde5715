"""Warns of what may keep answers and alerts from a room that a person has just chosen."""

from collections.abc import Iterator

from pactive_core.ledger.store import Store
from pactive_core.model.events.provenance import Room
from pactive_core.model.state import State
from pactive_core.model.tasks.rooms import typed_room, why_closed
from pactive_core.model.text.limits import did_you_mean


def room_warnings(store: Store, state: State, room: Room) -> Iterator[str]:
    from pactive_core.runtime.machines import has_any_daemon  # Few tasks have a room.

    if why := why_closed(state, room):
        yield f"nothing is posted in {typed_room(state, room)}, since {why}"
    if (source := state.source_of(room)) is None:
        return
    named = *source.paired_rooms, *source.owner_rooms, *source.named_rooms
    if room.name not in named and not any(store.history.runs([room.thread])):
        hint = did_you_mean(room.name, named) or "Check its id."
        yield f"no turn has come from a room {room.name!r} of {source.name}. {hint}"
    if source.is_chat and not has_any_daemon(store.storage):
        yield f"{source.name} posts only under `pactive daemon`, which is not running"
