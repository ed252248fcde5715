"""Reads and writes `--to SOURCE/ROOM`, the room in which answers and alerts are posted."""

from pactive_core.errors import InvalidValue, UnknownSource
from pactive_core.model.change import Change
from pactive_core.model.events.provenance import Room, SourcePolicy
from pactive_core.model.lookup import source_named
from pactive_core.model.state import State
from pactive_core.model.text.limits import checked_label, command_line, shell_word


def parse_room(change: Change, text: str) -> Room:
    """Return the room of `SOURCE/ROOM`, or the owner's one room of `SOURCE`.

    A source's name has no slash, so all that follows the first one is the room's id.
    """
    ref, slash, name = text.partition("/")
    if not ref.strip() or (slash and not name.strip()):
        raise InvalidValue(f"--to takes SOURCE or SOURCE/ROOM, not {text!r:.80}")
    try:
        source = source_named(change.state, ref)
    except UnknownSource as error:
        raise UnknownSource(f"--to: {error.cause}", error.next_step) from None
    if not source.posts_replies:
        raise InvalidValue(
            f"--to needs a source that can post, and {source.name} cannot",
            "Choose a chat channel, or a source with --reply.",
        )
    change.mask.refuse_secret(name, "room")
    return Room(source.id, checked_label(name, "room") if slash else _only_room(source))


def owners_rooms(source: SourcePolicy) -> tuple[str, ...]:
    """Return the rooms that a source's name alone may stand for."""
    return source.paired_rooms or source.owner_rooms


def typed_room(state: State, room: Room) -> str:
    return f"{state.source_name(room)}/{room.name}"


def why_closed(state: State, room: Room) -> str | None:
    """Say what keeps notices and requests from being posted in a room, if something does."""
    if (source := state.source_of(room)) is None:
        return "its source was removed"
    if not source.posts_replies:
        return "its source can no longer post"
    if source.assistant_id is None:
        return "its source is unbound"
    if room.name in source.former_rooms:
        return "its owner was removed"
    if room.name in source.shared_rooms and not room.shared:
        return "it is meant for its owner alone, and others are in it"
    return "its source is paused" if source.paused else None


def _only_room(source: SourcePolicy) -> str:
    if len(owners_rooms(source)) == 1:
        return owners_rooms(source)[0]
    if not owners_rooms(source):
        pair = command_line("source", "pair", source.name, "--confirm")
        raise InvalidValue(
            f"--to names no room, and {source.name} has no owner's room",
            f"Give {source.name}/ROOM." + (f" Or pair first: {pair}" if source.is_chat else ""),
        )
    rooms = dict.fromkeys((*source.paired_rooms, *source.owner_rooms))
    raise InvalidValue(
        f"--to names no room, and {source.name} has {len(rooms)} of its owners",
        "Give one of: " + ", ".join(shell_word(f"{source.name}/{room}") for room in rooms),
    )
