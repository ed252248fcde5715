"""Sets and removes notify commands."""

from pactive_core.features.notices.events import NotifySet, notices_of
from pactive_core.model.change import Change
from pactive_core.model.events.settings import StoredCommand


def set_command(change: Change, assistant_id: str | None, command: StoredCommand | None) -> None:
    """Set an assistant's own notify command, or else the state root's. None removes it."""
    if notices_of(change.state).commands.get(assistant_id or "") != command:
        change.record(NotifySet, command=command, assistant_id=assistant_id)
