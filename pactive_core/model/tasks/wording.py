"""Puts a task's schedule and options into words, for a person to read or to type again."""

from typing import Any

from pactive_core.model.events.following import After, Manual
from pactive_core.model.events.tasks import Task, TaskSpec
from pactive_core.model.state import State
from pactive_core.model.tasks.following import when_of
from pactive_core.model.tasks.options import OPTIONS, Option
from pactive_core.model.tasks.rooms import typed_room
from pactive_core.model.text.limits import shortened
from pactive_core.model.time.describe import describe
from pactive_core.model.time.durations import typed
from pactive_core.model.time.recurrence import RRule
from pactive_core.model.time.zones import zone_named

_PROMPT_CHARACTERS = 200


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


def typed_value(state: State, option: Option, value: Any, spec: TaskSpec) -> Any:
    """Return an option's stored value as a person would type it."""
    if option.type == "room":
        return typed_room(state, value)
    if option.type == "time":
        return value.at.astimezone(zone_named(spec.timezone)).isoformat()
    if option.type == "command":
        import shlex

        return shlex.join(value.argv)
    return typed(value) if option.type == "duration" else value


def replaced_parts(state: State, old: TaskSpec, new: TaskSpec) -> tuple[str, ...]:
    """Return each part of the old definition that the new one lacks, as it would be typed."""
    from pactive_core.model.text.quoting import quoted  # A new task replaces nothing.

    parts = []
    if old.prompt and old.prompt != new.prompt:
        parts.append(f"the prompt {quoted(shortened(old.prompt, _PROMPT_CHARACTERS))}")
    if old.rule != new.rule:
        parts.append(f"--when {quoted(old.when)}")
    for option in OPTIONS:
        value = _comparable(state, option, old)
        if value and value != _comparable(state, option, new):
            # A command or metadata is never shown, since the reader may be a model.
            is_shown = option.type not in ("command", "json", "switch", "place", "prompt-file")
            parts.append(f"{option.flag} {value}" if is_shown else option.flag)
    return tuple(parts)


def _comparable(state: State, option: Option, spec: TaskSpec) -> object:
    """Return an option's typed value, in a form that is the same in every zone."""
    if option.type in ("folder", "file") or not (value := option.value_in(spec)):
        return None
    if option.type == "time":
        return value.at.isoformat(timespec="minutes")
    return typed_value(state, option, value, spec)
