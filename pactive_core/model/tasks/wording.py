"""Puts a task's schedule into words, for a person to read or for another `--when`."""

from pactive_core.model.events.following import After, Manual
from pactive_core.model.events.tasks import Task
from pactive_core.model.state import State
from pactive_core.model.tasks.following import when_of
from pactive_core.model.time.describe import describe
from pactive_core.model.time.recurrence import RRule


def understood(state: State, task: Task) -> str:
    """Return the task's schedule in words, which `--when` takes too."""
    rule = task.spec.rule
    if isinstance(rule, After):
        return when_of(state, task.assistant_id, task.spec)
    return "manual" if isinstance(rule, Manual) else describe(rule, task.spec.timezone)


def portable_when(state: State, task: Task) -> str:
    """Return a `--when` that gives a new task the same days, as `every other Friday` would not."""
    rule = task.spec.rule
    has_start = isinstance(rule, RRule) and rule.days.start
    return understood(state, task) if has_start else when_of(state, task.assistant_id, task.spec)
