"""The model's tools: the one table of their names, descriptions and arguments.

A host waits for this table before it asks its model, so it imports next to nothing.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from pactive_core.errors import InvalidValue


class Definition(NamedTuple):
    """The fields of a `Tool`."""

    name: str
    description: str
    parameters: dict[str, Any]


class _Argument(NamedTuple):
    name: str
    help: str
    required: bool = False
    type: str = "string"


def _tool(
    name: str, description: str, *arguments: _Argument, prefix: str = "pactive_"
) -> Definition:
    schema = {
        "type": "object",
        "properties": {a.name: {"type": a.type, "description": a.help} for a in arguments},
        "required": [a.name for a in arguments if a.required],
        "additionalProperties": False,
    }
    return Definition(prefix + name, description, schema)


_PROMPT = _Argument(
    "prompt",
    "What you will be told then. Write it to stand on its own, since this conversation may be gone"
    " by then: name the paths, the commands, what counts as done, and what to tell the person.",
)
_WHEN = _Argument(
    "when",
    "Plain English or Chinese, or cron: 10m, 18:30, friday 5pm, Jul 1 9:00, every 30m,"
    " weekdays at 9am, every other monday at 9:00. Times are in the person's zone.",
)
_UNTIL = _Argument("until", "When a recurring task ends, such as 2h or tomorrow 18:00.")
_TIMES = _Argument("times", "After how many runs a recurring task ends.", type="integer")
_NAME = _Argument("name", "A short name that no other task has. To change a task, edit it.")
_TASK = _Argument("task", "The task's id or name.", required=True)
_IF_REV = _Argument(
    "if_rev",
    "The rev that you read. If another has written since, nothing is lost.",
    type="integer",
)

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
    _tool(
        "list",
        "List your assistant's live pactive tasks, with their next times or what holds them.",
    ),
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
    _tool(
        "send",
        "Send a message to another assistant or session. It costs a turn there. The answer starts"
        " no turn here: it comes as a note with pactive's next prompt to you. To answer a message"
        " that you got, just answer; do not send.",
        _Argument("to", "An assistant's name or a session's id, from pactive_peers.", True),
        _Argument("text", "The message. Write it to stand on its own.", True),
        _Argument("check_every", "Be prompted this often, such as 30m, until the answer comes."),
    ),
    _tool("peers", "List the assistants and the open sessions that you can send to."),
    _tool(
        "memory",
        "Keep what a later run will need, since that starts with none of this conversation. An"
        " index of the notes goes with each of pactive's prompts. Keep one fact in a note, and"
        " correct a note by giving its slug again.",
        _Argument(
            "action", "note, nothing (was worth saving), ls, show, forget or consolidate.", True
        ),
        _Argument("text", "The note. For consolidate, the merged note."),
        _Argument("slug", "The note's short name. For consolidate, the merged note's."),
        _Argument("tags", "Separated by commas. For ls, one to filter by."),
        _Argument("source", "Where you learned it."),
        _Argument("confidence", "From 0 to 1.", type="number"),
        _Argument("scope", "owner, peer:ASSISTANT or room:SOURCE/ROOM. Best left out."),
        _Argument("slugs", "For consolidate: the notes to merge, separated by commas."),
    ),
    _tool(
        "summary",
        "Read a thread's running summary, or with text, replace it. It goes with each of pactive's"
        " prompts in that thread.",
        _Argument("text", "The whole new summary."),
        _Argument(
            "thread", "assistant (the default), task:TASK, peer:ASSISTANT or room:SOURCE/ROOM."
        ),
        _Argument("title", "A few words."),
        _IF_REV,
    ),
    _tool(
        "focus",
        "Read your focus, or with text, replace it. It is the paragraph by which a decider judges"
        " which outside events are worth waking you for.",
        _Argument("text", "The whole new paragraph."),
        _IF_REV,
    ),
    _tool(
        "register_artifact",
        "In a turn that pactive started, keep a file that you made, so that it is listed with your"
        " final answer. It must be in the working folder, and at most 10 MB.",
        _Argument("path", "The file.", required=True),
        _Argument("kind", "What it is, such as report, patch or image."),
        _Argument("mime", "Its MIME type, if its name does not tell."),
        prefix="",
    ),
)


def checked_arguments(name: str, given: object) -> dict[str, Any]:
    """Check a call against its tool's schema, as not every host does. Blanks are dropped."""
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


def listed(lines: Sequence[str], most: int = 100) -> str:
    """Join the first lines and count the rest, since a reply is paid for at every later turn."""
    more = [f"... and {len(lines) - most} more."] if lines[most:] else []
    return "\n".join([*lines[:most], *more])
