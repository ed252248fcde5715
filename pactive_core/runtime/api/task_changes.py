"""`Pactive.tasks.schedule` and `edit`: from their arguments to the task's view."""

from collections.abc import Sequence

from msgspec.structs import replace

from pactive_core.model.access import permissions
from pactive_core.model.change import Change
from pactive_core.model.events.settings import NO_SETTINGS
from pactive_core.model.events.tasks import Task
from pactive_core.model.explain.views import TaskView, task_view
from pactive_core.model.explain.warnings import about_task
from pactive_core.model.lookup import namesake
from pactive_core.model.tasks import define
from pactive_core.model.tasks.wording import replaced_parts, understood
from pactive_core.model.time.when import When
from pactive_core.runtime.api.arguments import TaskRef
from pactive_core.runtime.api.room_warnings import room_warnings
from pactive_core.runtime.api.task_following import with_followed_id
from pactive_core.runtime.api.task_options import TaskOptions
from pactive_core.runtime.api.task_paths import as_stored
from pactive_core.runtime.context import Context


def schedule(
    context: Context,
    prompt: str | None,
    when: When,
    assistant: str | None,
    options: TaskOptions,
    confirm: bool,
) -> TaskView:
    given, warnings = as_stored(context, options, confirm, assistant)

    def decide(change: Change) -> TaskView:
        ref = context.assignee(change, assistant)
        old = namesake(change.state, ref, options.get("name"))
        before = old.spec if old else None
        rule, chain = with_followed_id(context, change, when, ref), context.chain_of(change)
        task = define.schedule(change, ref, prompt, rule, given, chain)
        view = view_with_warnings(context, change, task, warnings, options)
        replaced = replaced_parts(change.state, before, task.spec) if before else ()
        return replace(view, replaced=replaced)

    return _with_base_checked(context, context.change(decide))


def edit(
    context: Context,
    task: TaskRef,
    prompt: str | None,
    when: When | None,
    assistant: str | None,
    options: TaskOptions,
    confirm: bool,
) -> TaskView:
    given, warnings = as_stored(context, options, confirm, assistant, task)

    def decide(change: Change) -> TaskView:
        chain, ref = context.chain_of(change), context.task_to_change(change.state, task, assistant)
        owner = permissions.task_to_change(change, ref).assistant_id
        rule = None if when is None else with_followed_id(context, change, when, owner)
        edited = define.edit(change, ref, prompt, rule, given, chain)
        return view_with_warnings(context, change, edited, warnings, options)

    return _with_base_checked(context, context.change(decide))


def view_with_warnings(
    context: Context,
    change: Change,
    task: Task,
    more: Sequence[str] = (),
    given: TaskOptions | None = None,
) -> TaskView:
    """Return a task's view, with its schedule in words and what may keep it from running."""
    if task.spec.settings != NO_SETTINGS:
        from pactive_core.runtime.adapters.settings import check_task

        more = *more, *check_task(context, change.state, task, given or {})
    if task.spec.to and given and given.get("to"):
        more = *more, *room_warnings(context.store, change.state, task.spec.to)
    more = *more, *(each for hook in change.hooks.task_warnings for each in hook(change, task))
    warnings = about_task(change.state, task, change.now, context.store.stamps())
    view = task_view(change.state, task, change.now, (*warnings, *more))
    return replace(view, understood=understood(change.state, task))


def _with_base_checked(context: Context, task: TaskView) -> TaskView:
    """Add a warning if the task's `--base` is not in its repository."""
    if not task.base or context.actor.kind != "person":
        return task
    from pactive_core.runtime.worktrees.planning import base_warnings

    with context.store.read() as (state, _):
        owner = state.assistants.get(task.assistant_id)
        target = owner.target if owner else None
        command = target.command if target and state.machines.is_ours(target) else None
    more = base_warnings(command, task.workdir or command.cwd, task.base) if command else ()
    return replace(task, warnings=(*task.warnings, *more))
