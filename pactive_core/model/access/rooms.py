"""Takes the owner's rights from all the waiting work of a room that is no longer the owner's."""

from msgspec.structs import replace

from pactive_core.model.events.provenance import SourcePolicy
from pactive_core.model.state import State


def set_source_policy(state: State, source_id: str, policy: SourcePolicy | None) -> None:
    """Store or remove a source's policy, and demote each room that it takes from the owner."""
    old = state.source_policies.get(source_id)
    if policy:
        state.source_policies[source_id] = policy
    else:
        del state.source_policies[source_id]
    state.indexes.clear()
    if policy is None or (old and (old.owner_rooms or old.paired)):
        _demote_rooms(state)


def _demote_rooms(state: State) -> None:
    for run in state.runs.values():
        if run.is_unsent:  # One in flight has had the owner's conversation.
            state.refresh_room(run)
    for task in state.tasks.values():
        if (room := state.current_room(task.spec.room)) is not task.spec.room:
            task.spec = replace(task.spec, room=room)
    for notes in state.notes.values():
        notes.update({k: replace(n, room=state.current_room(n.room)) for k, n in notes.items()})
