"""Adds warnings to the view of a task that was just scheduled, edited, approved or resumed."""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec.structs import replace

from pactive_core.model.events.settings import NO_SETTINGS
from pactive_core.model.explain.views import TaskView, task_view
from pactive_core.runtime.api.task_options import TaskOptions

if TYPE_CHECKING:
    from collections.abc import Sequence

    from pactive_core.model.change import Change
    from pactive_core.model.events.tasks import Task
    from pactive_core.runtime.context import Context


def view_with_warnings(
    context: Context,
    change: Change,
    task: Task,
    more: Sequence[str] = (),
    given: TaskOptions | None = None,
) -> TaskView:
    """Return a task's view, with its schedule in words and what may keep it from running."""
    from pactive_core.model.explain.warnings import about_task
    from pactive_core.model.tasks.wording import understood

    if task.spec.settings != NO_SETTINGS:
        from pactive_core.runtime.adapters.settings import check_task

        more = *more, *check_task(context, change.state, task, given or {})
    warnings = about_task(change.state, task, change.now, context.store.stamps())
    view = task_view(change.state, task, change.now, (*warnings, *more))
    return replace(view, understood=understood(change.state, task))


def with_base_checked(context: Context, task: TaskView) -> TaskView:
    """Add a warning if the task's `--base` is not in its repository."""
    if not task.base or context.actor.kind != "person":
        return task
    from pactive_core.runtime.worktrees.planning import base_warnings

    with context.store.read() as (state, _):
        owner = state.assistants.get(task.assistant_id)
        command = owner.target.command if owner and owner.target else None
    more = base_warnings(command, task.workdir or command.cwd, task.base) if command else ()
    return replace(task, warnings=(*task.warnings, *more))
