"""The model's tools: the one table of their names, descriptions and arguments."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from pactive_core.errors import InvalidValue
from pactive_core.model.record import View


class Tool(View, frozen=True):
    name: str
    description: str
    parameters: dict[str, Any]
    """A JSON Schema."""


class _Argument(NamedTuple):
    name: str
    help: str
    required: bool = False
    type: str = "string"


def _tool(name: str, description: str, *arguments: _Argument) -> Tool:
    schema = {
        "type": "object",
        "properties": {a.name: {"type": a.type, "description": a.help} for a in arguments},
        "required": [a.name for a in arguments if a.required],
        "additionalProperties": False,
    }
    return Tool(f"pactive_{name}", description, schema)


_PROMPT = _Argument(
    "prompt",
    "What you will be told then. Write it to stand on its own, since this conversation may be gone"
    " by then: name the paths, the commands, what counts as done, and what to tell the person.",
)
_WHEN = _Argument(
    "when",
    "Once: 10m, in 2 hours, 18:30, tomorrow 9:00, 2027-07-01T09:00. Recurring: every 30m,"
    " every weekday at 9:00, or five cron fields. Times are in the person's zone.",
)
_UNTIL = _Argument("until", "When a recurring task ends, such as 2h or tomorrow 18:00.")
_TIMES = _Argument("times", "After how many runs a recurring task ends.", type="integer")
_NAME = _Argument("name", "A short name. Scheduling with the same name again replaces that task.")
_TASK = _Argument("task", "The task's id or name.", required=True)

TOOLS = (
    _tool(
        "schedule",
        "Have pactive prompt you later, once or again and again: for a reminder, a follow-up or a"
        " repeated check. Use it instead of sleeping or promising. Each run costs the person money,"
        " so choose the longest interval that will do. For 'check until ...', make a recurring task"
        " whose prompt says to call pactive_cancel once it is so. Pass on the reply's warnings.",
        _PROMPT._replace(required=True),
        _WHEN._replace(required=True),
        _UNTIL,
        _TIMES,
        _NAME,
    ),
    _tool("list", "List your assistant's live pactive tasks, with their next times."),
    _tool(
        "edit",
        "Change a pactive task. Only what you give is changed.",
        *(_TASK, _PROMPT, _WHEN, _UNTIL, _TIMES, _NAME._replace(help="Its new name.")),
    ),
    _tool("cancel", "End a pactive task, also the one that started this turn.", _TASK),
    _tool(
        "why",
        "Explain what holds a pactive task or run back, and how its last run went.",
        _Argument("id", "The id or name of a task, or a run's id.", required=True),
    ),
    _tool("status", "Say whether pactive is working, whether this session is idle, and the time."),
    _tool(
        "config",
        "Read pactive's limits and settings. Only a person can change them.",
        _Argument("key", "One key, such as policy.hourlyLimit. Leave it out for all."),
    ),
)


def checked_arguments(name: str, given: object) -> dict[str, Any]:
    """Not every host checks a call against its schema, and models fill in blanks."""
    tool = next((tool for tool in TOOLS if tool.name == name), None)
    if tool is None:
        known = ", ".join(tool.name for tool in TOOLS)
        raise InvalidValue(f"there is no tool {name!r}", f"There are: {known}.")
    if not isinstance(given, Mapping | None):
        raise InvalidValue(f"the arguments of {name} are an object")
    arguments = {key: value for key, value in (given or {}).items() if value not in (None, "")}
    properties = tool.parameters["properties"]
    for key, value in arguments.items():
        if key not in properties:
            takes = ", ".join(properties) or "no arguments"
            raise InvalidValue(f"{name} has no argument {key!r}", f"It takes: {takes}.")
        if properties[key]["type"] == "string" and not isinstance(value, str):
            raise InvalidValue(f"{key} takes text, not {value!r:.80}")
    for key in tool.parameters["required"]:
        if key not in arguments:
            raise InvalidValue(f"{name} needs the argument {key!r}")
    return arguments
