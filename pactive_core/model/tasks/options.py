"""The table of a task's options. Flags, manifest keys, parsing and permissions follow from it.

A new option takes a row here, and a field in each of `TaskSpec`, `TaskView` and `TaskOptions`.
A setting is an option that is stored in `RunSettings`, and that a binding has too.
`option_values.py` parses the values that a caller gives, and sets them.
"""

from collections.abc import Mapping
from typing import Any, Literal

from msgspec import Struct

from pactive_core.model.config import LONGEST_WAIT
from pactive_core.model.events.assistants import Declarer
from pactive_core.model.events.settings import RunSettings, StoredCommand
from pactive_core.model.events.tasks import Checks, TaskSpec

OptionType = (
    Literal["name", "zone", "time", "duration", "count", "integer", "switch", "command"]
    | Literal["folder", "file", "access", "model", "tokens", "dollars", "path", "place", "revision"]
    | Literal["prompt-file", "notify", "room", "json"]
)


class Option(Struct, frozen=True):
    """One option of a task."""

    name: str
    type: OptionType
    help: str
    default: int | str | None = None
    range: tuple[int, int] | None = None
    set_by: Literal["anyone", "person", "confirmation"] = "anyone"
    """`person`: no agent may turn it on. `confirmation`: any change takes a person's --confirm."""
    used_at_send: bool = False
    """Whether changing the option comes too late for a run that has been sent."""

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    @property
    def is_setting(self) -> bool:
        return self.type == "place" or self.name in RunSettings.__struct_fields__

    @property
    def field(self) -> str:
        """The name under which the value is stored, and shown in `TaskView`."""
        if self.type == "duration":
            return f"{self.name}_seconds"
        return "timezone" if self.type == "zone" else self.name

    def value_in(self, spec: TaskSpec) -> Any:
        """Return the stored value. A folder or a file is stored inside the task's commands."""
        if self.is_setting:
            return self.setting_in(spec.settings)
        if self.name in Checks.__struct_fields__:
            return getattr(spec.tests, self.field, None)
        if self.type in ("folder", "file"):
            return getattr(next(iter(commands_of(spec).values()), None), self.field, None)
        value = getattr(spec, self.field)
        return None if self.type == "notify" and value == self.default else value

    def setting_in(self, settings: RunSettings) -> Any:
        """Return the stored value. `--worktree` and `--in-place` are two values of one field."""
        if self.type == "place":
            return settings.worktree is (self.name == "worktree") or None
        return getattr(settings, self.field)


def _setting(name: str, type: OptionType, help: str, *, confirmed: bool = False) -> Option:
    set_by: Literal["person", "confirmation"] = "confirmation" if confirmed else "person"
    return Option(name, type, help, set_by=set_by, used_at_send=True)


def _confirmed(name: str, type: OptionType, help: str) -> Option:
    return Option(name, type, help, set_by="confirmation", used_at_send=True)


SETTINGS = (
    _setting(
        "access", "access", "Only read, ask you first, or edit and run commands.", confirmed=True
    ),
    _setting("model", "model", "The model, as the host names it."),
    _setting("max_tokens", "tokens", "Stop a turn that uses more, such as 200k."),
    _setting("max_cost", "dollars", "Stop a turn that costs more US dollars."),
    _setting("workdir", "path", "Where the turn and its commands run."),
    _setting("worktree", "place", "Give each run a git worktree and branch."),
    _setting("in_place", "place", "Work in the folder itself, with no worktree."),
    _setting("base", "revision", "Where a run's branch starts (HEAD)."),
    _setting("setup", "command", "Run first in each new worktree.", confirmed=True),
)
BINDING_SETTINGS = tuple(each for each in SETTINGS if each.name != "workdir")  # It has --cwd.
OPTIONS = (
    Option("name", "name", "A name that works wherever the task's id does."),
    Option("tz", "zone", "The IANA zone in which times are read.", used_at_send=True),
    Option("grace", "duration", "Drop a run as stale once it is this late.", used_at_send=True),
    Option("until", "time", "End a recurring task at this time."),
    Option("times", "count", "End a recurring task after N runs were sent.", range=(1, 10**9)),
    Option(
        "timeout",
        "duration",
        "Stop a turn that lasts longer.",
        range=(1, LONGEST_WAIT),
        used_at_send=True,
    ),
    Option(
        "priority",
        "integer",
        "In the same minute, higher goes first.",
        default=0,
        range=(-1000, 1000),
        set_by="person",
        used_at_send=True,
    ),
    Option(
        "urgent",
        "switch",
        "Run in quiet hours too.",
        default=False,
        set_by="person",
        used_at_send=True,
    ),
    _confirmed("check", "command", "Run first: exit 0 goes on, 1 skips the run."),
    _confirmed("done", "command", "Exits 0 once the work is done."),
    _confirmed("on_change", "command", "Run only if its output has changed, and show how."),
    _confirmed("script", "command", "Run this and no agent. Its output is the answer."),
    _confirmed("prompt_file", "prompt-file", "Read the prompt from this file at each run."),
    Option("cwd", "folder", "Where the task's commands run (--workdir, or here)."),
    Option("env_file", "file", "NAME=value lines for the task's commands."),
    Option(
        "retries",
        "count",
        "Repeat a failed run up to N times.",
        default=0,
        range=(0, 100),
        set_by="confirmation",
    ),
    Option("expect", "duration", "Alert after this long without a success."),
    Option("notify", "notify", "Tell of answers and trouble, only of trouble, or never.", "always"),
    Option("to", "room", "Post its answers and alerts in this room.", set_by="confirmation"),
    Option("must_answer", "switch", "Fail a run that says nothing.", False, used_at_send=True),
    Option("outbound", "switch", "The task acts on the outside world.", default=False),
    Option("metadata", "json", "Your own JSON object, which no model is sent.", set_by="person"),
    *SETTINGS,
)
DEFAULTS = {option.name: option.default for option in OPTIONS}
COMMANDS = tuple(option.name for option in OPTIONS if option.type == "command")


class Options(Struct, frozen=True):
    """The options that one call gives. None clears one, and a command is a `StoredCommand`."""

    values: Mapping[str, Any]
    confirm: bool = False
    declarer: Declarer | None = None


def commands_of(spec: TaskSpec) -> dict[str, StoredCommand]:
    """Return the commands that a task has, by option."""
    found = {o.name: o.value_in(spec) for o in OPTIONS if o.type == "command"}
    return {name: command for name, command in found.items() if command}
