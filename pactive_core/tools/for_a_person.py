"""Writes the command with which a person can do what a tool call was refused."""

from typing import Any

from pactive_core.errors import InvalidValue
from pactive_core.model.lookup import DEFAULT_ASSISTANT, task_named
from pactive_core.model.text.limits import command_line
from pactive_core.runtime.context import Context

_ACTIONS = {
    **{action: (action, ()) for action in ("enable", "disable", "rm", "unbind")},
    **dict.fromkeys(("remove", "delete"), ("rm", ())),
    **dict.fromkeys(("add", "create"), ("add", ("role",))),
    "rename": ("rename", ("new_name",)),
    "bind": ("bind", ("host",)),
}
"""For each action of `pactive_assistant`: its command, and the arguments that it takes."""


def command_for(context: Context, verb: str, arguments: dict[str, Any], own: str | None) -> str:
    """Return the command for another terminal, which has no session's assistant or folder."""
    given = dict(arguments)
    with context.store.read() as (state, _):
        own_name = state.name_of(own) if own else None
        if verb == "config":
            key, value = given.pop("key"), given.pop("value")
            return _line(["config", "set"], [key, value], given, "--confirm")
        if verb == "assistant":
            return _assistant(given, own_name or DEFAULT_ASSISTANT)
        if "task" in given:
            ref = context.task_ref(state, given.pop("task"))
            task = task_named(state, ref, own, context.reach(state).to_refuse())
            return _line([verb], [task.id], given)
    return _line([verb], [given.pop("prompt")], given | {"assistant": own_name} if own else given)


def _assistant(given: dict[str, Any], own: str) -> str:
    if (action := given.pop("action").strip().lower()) not in _ACTIONS:
        known = ", ".join(dict.fromkeys(command for command, _ in _ACTIONS.values()))
        raise InvalidValue(
            f"{action!r:.80} is no action",
            f"There are: {known}. pactive_peers lists the assistants.",
        )
    command, takes = _ACTIONS[action]
    needed = {"add": "name", "rename": "new_name", "bind": "host"}.get(command)
    if (needed and needed not in given) or not given.keys() <= {"name", *takes}:
        raise InvalidValue(f"{action} takes these arguments: {', '.join(('name', *takes))}")
    names = [given.pop("name", own), *filter(None, [given.pop("new_name", None)])]
    return _line(["assistant", command], names, given, "--confirm")


def _line(command: list[str], values: list[str], options: dict[str, Any], *more: str) -> str:
    """Return a command line in which no value can be taken for an option."""
    flags = {f"--{'tz' if key == 'timezone' else key}": str(v) for key, v in options.items()}
    words = [*(word for pair in flags.items() for word in pair), *more]
    if any(value.startswith("-") for value in values):
        return command_line(*command, *words, "--", *values)
    return command_line(*command, *values, *words)
