"""Pausing and resuming a task, an assistant, or everything."""

from pactive_core.errors import InvalidValue
from pactive_core.model.access import permissions
from pactive_core.model.change import Change
from pactive_core.model.events.root import Paused, Resumed
from pactive_core.model.records import ERASED


def pause(change: Change, assistant_id: str | None = None, task_id: str | None = None) -> None:
    """Pause a task, an assistant, or with neither given, everything."""
    if assistant_id is None:
        permissions.require_person(change.actor, "pause everything")
    else:
        permissions.require_may_change(change, assistant_id, change.state.tasks.get(task_id or ""))
    if assistant_id and not task_id and change.state.assistants[assistant_id].declared:
        permissions.require_person(change.actor, "pause what a file declares")
    if not change.state.pausable(assistant_id, task_id).paused:
        change.record(Paused, assistant_id=assistant_id, task_id=task_id)


def resume(change: Change, assistant_id: str | None = None, task_id: str | None = None) -> None:
    """Lift a pause and reset any back-off. Recurring tasks skip what they missed."""
    permissions.require_person(change.actor, "resume")
    state, now = change.state, change.now
    tasks = [state.tasks[task_id]] if task_id else state.tasks_of(assistant_id)
    if task_id and tasks[0].spec.prompt == ERASED:
        raise InvalidValue(
            "the task's prompt was erased",
            f"Give it a new one first: pactive edit {task_id} --prompt TEXT",
        )
    was_paused = state.pausable(assistant_id, task_id).paused
    skipping = {
        task.id: task.spec.after(now)
        for task in tasks
        if was_paused and task.spec.recurs and task.next_due_at and task.next_due_at < now
    }
    if was_paused or state.assistants:
        change.record(Resumed, assistant_id=assistant_id, task_id=task_id, next_due_at=skipping)
