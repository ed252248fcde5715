"""Pausing and resuming a task, an assistant, or everything."""

from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from pactive_core.errors import InvalidValue
from pactive_core.model.access import permissions
from pactive_core.model.change import Change
from pactive_core.model.config import CALENDAR, TIMEZONE
from pactive_core.model.events.root import Paused, Resumed
from pactive_core.model.events.tasks import Task
from pactive_core.model.records import ERASED
from pactive_core.model.state import State
from pactive_core.model.tasks.repeats import repeat_of

if TYPE_CHECKING:
    from pactive_core.model.time.when import When

_JUST_BEFORE = timedelta.resolution
"""A task that is due at the very end of a pause runs."""


def pause(
    change: Change,
    assistant_id: str | None = None,
    task_id: str | None = None,
    until: "When | None" = None,
) -> datetime | None:
    """Pause a task, an assistant, or with neither given, everything. Return the pause's end."""
    if assistant_id is None:
        permissions.require_person(change.actor, "pause everything")
    else:
        permissions.require_may_change(change, assistant_id, change.state.tasks.get(task_id or ""))
    if assistant_id and not task_id and change.state.assistants[assistant_id].declared:
        permissions.require_person(change.actor, "pause what a file declares")
    end = None if until is None else _end_of_pause(change, assistant_id, task_id, until)
    if end or not change.state.is_paused_for_good(assistant_id, task_id):
        change.record(Paused, assistant_id=assistant_id, task_id=task_id, ends_at=end)
    if task_id and (again := repeat_of(change.state, task_id)):
        change.record(Paused, assistant_id=assistant_id, task_id=again.id, ends_at=end)
    return end


def _end_of_pause(
    change: Change, assistant_id: str | None, task_id: str | None, until: "When"
) -> datetime:
    from pactive_core.model.time.when import first_occurrence, parse_once  # Rounds need no parser.

    state, task = change.state, change.state.tasks.get(task_id or "")
    if state.pausable(assistant_id, task_id).paused:
        permissions.require_person(change.actor, "give a pause an end")
    _require_prompt(task)
    owner = state.assistants.get(task.assistant_id if task else assistant_id or "")
    zone = task.spec.timezone if task else TIMEZONE.of(state, owner)
    end = parse_once(until, change.now, zone, "--until", CALENDAR.of(state, owner))
    return first_occurrence(end, change.now, zone)


def end_pauses(change: Change) -> None:
    """Lift the pauses that have reached their end. What has fallen due since then still runs."""
    state = change.state
    for key, end in [*state.pause_ends.items()]:
        if end <= change.now and key in state.pause_ends:
            assistant_id, task_id = _paused_under(state, key)
            skipping = _skipping(state.tasks_of(assistant_id, task_id), end, _JUST_BEFORE)
            change.record(
                Resumed,
                assistant_id=assistant_id,
                task_id=task_id,
                next_due_at=skipping,
                by_time=True,
            )


def restore_pauses(change: Change) -> None:
    """Put back the pauses that were lifted only because the clock was ahead."""
    state = change.state
    for key, end in [*state.past_pause_ends.items()]:
        assistant_id, task_id = _paused_under(state, key)
        is_live = assistant_id is None or assistant_id in state.assistants
        if change.now < end and is_live and not state.pausable(assistant_id, task_id).paused:
            change.record(Paused, assistant_id=assistant_id, task_id=task_id, ends_at=end)


def _paused_under(state: State, key: str) -> tuple[str | None, str | None]:
    """Return the ids of the assistant and the task that a key of `pause_ends` stands for."""
    task = state.tasks.get(key)
    return (task.assistant_id, key) if task else (key or None, None)


def resume(change: Change, assistant_id: str | None = None, task_id: str | None = None) -> None:
    """Lift a pause and reset any back-off. Recurring tasks skip what they missed."""
    permissions.require_person(change.actor, "resume")
    state, now = change.state, change.now
    _require_prompt(state.tasks.get(task_id or ""))
    was_paused = state.pausable(assistant_id, task_id).paused
    skipping = _skipping(state.tasks_of(assistant_id, task_id), now) if was_paused else {}
    if was_paused or state.assistants:
        change.record(Resumed, assistant_id=assistant_id, task_id=task_id, next_due_at=skipping)
    if task_id and (again := repeat_of(state, task_id)) and again.paused:
        resume(change, assistant_id, again.id)


def _skipping(
    tasks: list[Task], end: datetime, early: timedelta = timedelta(0)
) -> dict[str, datetime | None]:
    """Return the next times of the recurring tasks that missed any before a pause's `end`."""
    return {
        task.id: task.spec.after(end - early)
        for task in tasks
        if task.spec.recurs and task.next_due_at and task.next_due_at < end
    }


def _require_prompt(task: Task | None) -> None:
    if task and task.spec.prompt == ERASED:
        raise InvalidValue(
            "the task's prompt was erased",
            f"Give it a new one first: pactive edit {task.id} --prompt TEXT",
        )
