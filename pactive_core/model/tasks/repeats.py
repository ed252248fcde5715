"""Keeps a *repeat*, the one-off with which a snooze brings a run again, in step with its task."""

from msgspec.structs import replace

from pactive_core.model.change import Change
from pactive_core.model.events.tasks import Task, TaskSpec
from pactive_core.model.state import State


def repeat_of(state: State, task_id: str) -> Task | None:
    """Return the task's repeat, if it has one that has yet to be sent."""
    repeats = (task for task in state.tasks.values() if task.spec.repeats == task_id)
    return next((task for task in repeats if not task.handovers), None)


def update_repeat(change: Change, task: Task) -> None:
    """Have the task's repeat, if any, do what the task does now."""
    again = repeat_of(change.state, task.id) if task.handovers else None
    if again and (spec := with_work_of(task.spec, again.spec)) != again.spec:
        change.redefine(again, spec, again.next_due_at)


def with_work_of(original: TaskSpec, repeat: TaskSpec) -> TaskSpec:
    """Return a spec that does what the original does, with the repeat's time and name."""
    own = {name: getattr(repeat, name) for name in ("when", "rule", "name", "repeats")}
    cleared = dict.fromkeys(("until", "times", "expect_seconds", "declarer", "chain_id"))
    return replace(original, **own, **cleared, proposed=False)
