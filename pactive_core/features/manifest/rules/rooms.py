"""Reads the `to` of a task or a notify table, which may name a source that has yet to be paired."""

from pactive_core.model.events.provenance import Room
from pactive_core.model.state import State
from pactive_core.model.tasks.rooms import owners_rooms, typed_room
from pactive_core.model.text.limits import command_line, name_key


def to_for_now(
    state: State, to: str | None, old: Room | None, label: str, warnings: list[str]
) -> str | None:
    """Return the `to` that can be applied, and warn if that is not the file's.

    A chat source is paired only once it exists, so a file that is refused for want of an owner's
    room could never make it. Until then, the room that was set stays.
    """
    for source in state.source_policies.values() if to else ():
        if source.name == name_key(to or "") and source.is_chat and not owners_rooms(source):
            pair = command_line("source", "pair", source.name, "--confirm")
            warnings.append(
                f"{label} does not post in {source.name}, with which no one has paired."
                f" Next: {pair}, and then apply again"
            )
            return typed_room(state, old) if old and state.posts_answer(old) else None
    return to
