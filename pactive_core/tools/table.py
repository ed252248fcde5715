"""The model's tools: the one table of their names, descriptions and arguments.

A host waits for this table before it asks its model, so it imports next to nothing. Each character
of `COMPACT_TOOLS` is paid for in every request.
"""

from typing import Any, NamedTuple


class Definition(NamedTuple):
    """The fields of a `Tool`."""

    name: str
    description: str
    parameters: dict[str, Any]


class _Argument(NamedTuple):
    name: str
    help: str = ""
    required: bool = False
    type: str = "string"

    @property
    def schema(self) -> dict[str, str]:
        return {"type": self.type, "description": self.help} if self.help else {"type": self.type}


def _tool(
    name: str, description: str, *arguments: _Argument, prefix: str = "pactive_"
) -> Definition:
    schema = {"type": "object", "properties": {each.name: each.schema for each in arguments}}
    required = [each.name for each in arguments if each.required]
    return Definition(
        prefix + name, description, schema | {"required": required} if required else schema
    )


_OF_A_TASK = (
    _Argument("prompt", "What you are told then. It must stand without this conversation.", True),
    _Argument("when", "Such as 10m, 18:30, friday 5pm, every 30m, weekdays at 9am, or cron.", True),
    _Argument("until", "When a recurring task ends."),
    _Argument("times", "Or after how many runs.", type="integer"),
    _Argument("grace", "Drop a run that is this late, such as 1h."),
    _Argument("timezone", "IANA name, if not the person's."),
    _Argument("name"),
)
_TASK = _Argument("task", "Its id or name.", required=True)
_IF_REV = _Argument(
    "if_rev",
    "The rev that you read. If another has written since, nothing is lost.",
    type="integer",
)
_OTHER_THREADS = "this (your turn's), folder:/PATH, peer:ASSISTANT[/NAME] or room:SOURCE/ROOM"

_EVERYDAY = (
    _tool(
        "schedule",
        "Be prompted later, once or repeatedly: to remind the person (a reminder), follow up or"
        " keep checking. Use it instead of sleeping or promising. Each run costs money, so choose"
        " the longest interval that will do. For 'check until ...', have the prompt say to call"
        " pactive_cancel once it is so. Pass on the reply's warnings.",
        *_OF_A_TASK,
    ),
    _tool(
        "list",
        "List this folder's pactive tasks and reminders.",
        _Argument("all", "Other folders' too.", type="boolean"),
    ),
    _tool(
        "edit",
        "Change a pactive task. Give only what changes, as for pactive_schedule.",
        _TASK,
        *(each._replace(help="", required=False) for each in _OF_A_TASK),
    ),
    _tool("cancel", "End a pactive task, also the one that started this turn.", _TASK),
)
OTHERS = (
    _tool(
        "why",
        "Explain what holds a pactive task or run back, and how its last run went.",
        _Argument("id", "The id or name of a task, or a run's id.", required=True),
    ),
    _tool("status", "Say whether pactive is working, whether this session is idle, and the time."),
    _tool(
        "config",
        "Read pactive's limits and settings. Only a person can change one: with a value, this"
        " gives the command for them to run.",
        _Argument("key", "One key, such as policy.hourlyLimit. Leave it out for all."),
        _Argument("value", "The new value."),
        _Argument("assistant", "Whose setting it is, if not everyone's."),
    ),
    _tool(
        "assistant",
        "Give the command with which the person can change an assistant, as only they may.",
        _Argument("action", "add, enable, disable, rename, rm, bind or unbind.", required=True),
        _Argument("name", "The assistant, if not your own."),
        _Argument("role", "For add: text that is put before each of its prompts."),
        _Argument("new_name", "For rename."),
        _Argument("host", "For bind: claude, codex, pi or another."),
    ),
    _tool(
        "send",
        "Send a message to another assistant or session. It costs a turn there. Do not wait:"
        " pactive brings you the answer. To answer a message that you got, just answer.",
        _Argument(
            "to", "An assistant's name, or a session's id or folder, from pactive_peers.", True
        ),
        _Argument("text", "The message. Write it to stand on its own.", True),
        _Argument("check_every", "Be prompted this often, such as 30m, until the answer comes."),
        _Argument("thread", "A name that keeps this topic apart from your others with it."),
    ),
    _tool("peers", "List the assistants and the open sessions that you can send to."),
    _tool(
        "memory",
        "Keep what a later run will need, since that starts with none of this conversation. An"
        " index of the notes goes with pactive's prompts. Keep one fact in a note, and correct a"
        " note by giving its slug again.",
        _Argument(
            "action", "note, nothing (was worth saving), ls, show, forget or consolidate.", True
        ),
        _Argument("text", "The note. For consolidate, the merged note."),
        _Argument("slug", "The note's short name. For consolidate, the merged note's."),
        _Argument("tags", "Separated by commas. For ls, one to filter by."),
        _Argument("source", "Where you learned it."),
        _Argument("confidence", "From 0 to 1.", type="number"),
        _Argument("scope", f"Best left out. owner (for all folders), {_OTHER_THREADS}."),
        _Argument("slugs", "For consolidate: the notes to merge, separated by commas."),
    ),
    _tool(
        "summary",
        "Read a thread's running summary, or with text, replace it. It goes with pactive's prompts"
        " in that thread.",
        _Argument("text", "The whole new summary."),
        _Argument("thread", f"Best left out. assistant, task:TASK, {_OTHER_THREADS}."),
        _Argument("title", "A few words."),
        _IF_REV,
    ),
    _tool(
        "thread",
        "Read what was said in a room, with a peer or by a task. With no thread, list them, with"
        " how much of each its summary does not cover yet.",
        _Argument("thread", "this (your turn's), or one from the list."),
        _Argument("after", "Only entries after this number. By default the last.", type="integer"),
        _Argument("limit", "How many entries. With 1, a long one comes whole.", type="integer"),
    ),
    _tool(
        "focus",
        "Read your focus, or with text, replace it. It is the paragraph by which a decider judges"
        " which outside events are worth waking you for.",
        _Argument("text", "The whole new paragraph."),
        _Argument("room", "this or SOURCE/ROOM, for the focus that only that room has."),
        _Argument("unset", "Remove it.", type="boolean"),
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
CALL = _tool(
    "call",
    "Call another pactive tool: why, status, config, assistant, send (message another agent),"
    " peers, memory (notes for later runs), summary, thread, focus or register_artifact. The tool"
    " help describes them.",
    _Argument("tool", required=True),
    _Argument("arguments", type="object"),
)

TOOLS = (*_EVERYDAY, *OTHERS)
"""Every tool under its own name, for a host that loads a tool only once it is wanted."""
COMPACT_TOOLS = (*_EVERYDAY, CALL)
"""The everyday tools and one that reaches the rest, for a host that sends them in each request."""
