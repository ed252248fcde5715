"""`Pactive.tasks.snooze`: finds the task that is meant, even one that has ended."""

from pactive_core.errors import InvalidValue, WrongState
from pactive_core.model.access.reach import EVERYTHING, Reach
from pactive_core.model.change import Change
from pactive_core.model.events.tasks import Scheduled, Unscheduled
from pactive_core.model.explain.views import TaskView
from pactive_core.model.lookup import assistant_filter
from pactive_core.model.tasks import snoozing
from pactive_core.model.text.limits import is_run_id
from pactive_core.model.time.when import When
from pactive_core.runtime.api.task_changes import view_with_warnings
from pactive_core.runtime.context import Context


def snooze(context: Context, ref: str, when: When, assistant: str | None) -> TaskView:
    def decide(change: Change) -> TaskView:
        defined = _last_definition(context, change, ref, assistant)
        snoozed = snoozing.snooze(change, defined, when, has_just_come=is_run_id(ref))
        original = change.state.tasks.get(defined.task_id)
        is_extra = original and original is not snoozed and not original.spent
        more = [f"this is one run more, and {defined.task_id} keeps its own times"]
        return view_with_warnings(context, change, snoozed, more if is_extra else ())

    return context.change(decide)


def _last_definition(
    context: Context, change: Change, ref: str, assistant: str | None
) -> Scheduled:
    state, history = change.state, context.store.history
    reach = EVERYTHING if assistant is None else Reach("own", assistant_filter(state, assistant))
    task = history.readable_run(ref, reach)[0].task_id if is_run_id(ref) else ref
    if task is None:
        raise InvalidValue(f"{ref} is not a task's run, so it cannot be snoozed")
    task = context.task_to_change(state, task, assistant)
    task_id, owner = history.task_ids(state, task, context.actor.assistant, context.reach(state))
    if owner not in state.assistants:
        raise WrongState(f"the assistant of {task_id} was removed", "Schedule it anew.")
    if task_id not in state.tasks and any(history.find(Unscheduled, Unscheduled.key(task_id))):
        raise WrongState(f"{task_id} was cancelled", "Schedule it anew.")
    return history.last_definitions([task_id])[task_id]
