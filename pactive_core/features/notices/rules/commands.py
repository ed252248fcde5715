"""Sets and removes notify commands and notify rooms."""

from pactive_core.features.notices.events import NotifySet, notices_of
from pactive_core.model.change import Change
from pactive_core.model.events.provenance import Room
from pactive_core.model.events.settings import StoredCommand
from pactive_core.model.state import State


def setting_of(state: State, owner: str) -> tuple[StoredCommand | None, Room | None]:
    """Return the command and the room of an assistant's id, or of "" for the state root."""
    return notices_of(state).commands.get(owner), notices_of(state).rooms.get(owner)


def set_notify(
    change: Change, assistant_id: str | None, command: StoredCommand | None, room: Room | None
) -> list[str]:
    """Replace an assistant's own command and room, or else the state root's.

    Return the ids of the unsent notices that are dropped, since nothing is left to take them.
    """
    waiting = [*notices_of(change.state).pending]
    if setting_of(change.state, assistant_id or "") != (command, room):
        change.record(NotifySet, command=command, room=room, assistant_id=assistant_id)
    return [each for each in waiting if each not in notices_of(change.state).pending]
