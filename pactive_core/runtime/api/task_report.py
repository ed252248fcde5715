"""`Pactive.tasks.report`, which also knows the tasks that have ended."""

from datetime import datetime

from msgspec.structs import asdict, replace

from pactive_core.model.access import permissions
from pactive_core.model.events.results import Result
from pactive_core.model.events.tasks import Task
from pactive_core.model.explain.views import RunView, TaskView, task_view
from pactive_core.model.state import State
from pactive_core.model.tasks.restate import typed_options
from pactive_core.model.tasks.wording import understood
from pactive_core.runtime.api.arguments import AssistantRef, TaskRef
from pactive_core.runtime.api.runs import Runs
from pactive_core.runtime.api.wait_reasons import wait_reasons
from pactive_core.runtime.context import Context

_RUNS_SHOWN = 5
_NOT_FOR_AGENTS = ("command", "json")


class TaskReport(TaskView, frozen=True, kw_only=True):
    """A task, with its options as they would be typed and its latest runs."""

    flags: dict[str, str | float | bool]
    """For an agent, a stored command or metadata is only True."""
    runs: tuple[RunView, ...]
    """The newest first."""


def report(context: Context, task: TaskRef, assistant: AssistantRef | None) -> TaskReport:
    with context.store.read() as (state, now):
        return _report(context, state, now, context.task_ref(state, task, assistant))


def _report(context: Context, state: State, now: datetime, ref: str) -> TaskReport:
    actor, history = context.actor_in(state), context.store.history
    task_id, owner = history.task_ids(state, ref, actor.assistant, context.reach(state))
    runs = Runs(context).list(task=task_id, limit=_RUNS_SHOWN)
    if (task := state.tasks.get(task_id)) is None:
        last = history.last_definitions([task_id])[task_id]
        task = Task(task_id, owner, last.task, None)
        turns = history.totals(state.created_at or now).get((owner, task_id))
        task.handovers = turns.turns if turns else 0
        task.run_id = next((run.id for run in runs if run.state != "closed"), None)
        results = (
            Result(r.status, r.reason, r.closed_at) for r in runs if r.status and r.closed_at
        )
        task.last_result = next(results, None)
    permissions.require_visible(actor, task.spec.room)
    flags = {
        option.flag: True if actor.kind == "agent" and option.type in _NOT_FOR_AGENTS else value
        for option, value in typed_options(state, task.spec).items()
        if actor.kind == "person" or option.type not in ("folder", "file")
    }
    view = task_view(state, task, now, (), wait_reasons(context.store, state, now))
    view = replace(view, understood=understood(state, task))
    return TaskReport(**asdict(view), flags=flags, runs=(*runs,))
