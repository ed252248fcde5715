"""Suggests how a person's `/pactive ...` may go on."""

from pactive_core import Pactive, PactiveError
from pactive_core.adapter import SLASH_COMMANDS

_MOST_TASKS = 30
_TITLE_CHARACTERS = 60


def completions(agent: Pactive, text: str) -> list[dict[str, str]]:
    """Return the commands that begin so, or what may follow a command and its space.

    A whole command gets none, since a host's Enter would take the suggestion and not submit.
    """
    name, space, rest = text.partition(" ")
    if not space:
        return [
            _item(f"{each} " if arguments else each, f"{each} {arguments}".strip(), help)
            for each, arguments, help in SLASH_COMMANDS
            if each.startswith(name) and each != name
        ]
    takes = next((arguments for each, arguments, _ in SLASH_COMMANDS if each == name), "")
    if rest:
        return []
    words = [word for word in takes.strip("[]").split("|") if word.islower()]
    tasks = _tasks(agent, name) if "TASK" in takes else []
    return [*tasks, *(_item(f"{name} {word}", word, "") for word in words)]


def _tasks(agent: Pactive, command: str) -> list[dict[str, str]]:
    try:
        tasks = agent.tasks.list()
    except PactiveError:
        return []
    wanted = {"approve": "proposed", "resume": "paused"}.get(command)
    return [
        _item(f"{command} {task.id}", task.name or task.id, task.prompt[:_TITLE_CHARACTERS])
        for task in tasks
        if wanted in (None, task.state)
    ][:_MOST_TASKS]


def _item(value: str, label: str, description: str) -> dict[str, str]:
    return {"value": value, "label": _printable(label), "description": _printable(description)}


def _printable(text: str) -> str:
    return "".join(each if each.isprintable() else " " for each in text)
