"""Stops the work of those whom a source no longer hears."""

from pactive_core.features.inbox.events import Source, SourceSet, SourceSpec
from pactive_core.features.inbox.rules import intake
from pactive_core.model.change import Change
from pactive_core.model.events.provenance import Room
from pactive_core.model.events.tasks import Task
from pactive_core.model.runs import outcome
from pactive_core.model.state import State
from pactive_core.model.tasks import pause


def tasks_of(state: State, source: Source) -> list[Task]:
    """Return the tasks that were made from the source's rooms."""
    return [t for t in state.tasks.values() if t.spec.room and t.spec.room.source_id == source.id]


def redefine(change: Change, source: Source, spec: SourceSpec) -> None:
    """Give a source new settings. Cancel the messages and pause the tasks that they shut out."""
    state, old = change.state, source.spec
    runs = [(run, run.trigger.room) for run in intake.waiting_runs(state, source)]
    tasks = [(task, task.spec.room) for task in tasks_of(state, source) if old.is_chat]
    change.record(SourceSet, source_id=source.id, source=spec)

    def is_shut_out(room: Room | None, sender: str | None) -> bool:
        if not (room and (now := state.current_room(room))) or now.owner:
            return False
        was_heard = room.owner or (old.is_chat and _hears(old, room, sender))
        has_moved = old.is_chat and old.service != spec.service
        return was_heard and (has_moved or not _hears(spec, room, sender))

    for run, room in runs:
        if any(is_shut_out(room, each.sender) for each in run.heard):
            outcome.close_waiting(change, run, "cancelled", "owner-removed")
    for task, room in tasks:
        if room and is_shut_out(room, room.paired):
            pause.pause(change, task.assistant_id, task.id)


def _hears(spec: SourceSpec, room: Room, sender: str | None) -> bool:
    return sender in spec.paired or spec.hears(room.name, sender)
